"""Ctrl-C at a moment when stopping would lose work or leave processes behind."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt(insistent: bool = True) -> Iterator[threading.Event]:
    """Within the block, Ctrl-C only sets the event. If the user may be `insistent`, a second one stops."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def defer(*_: object) -> None:
        if insistent and pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    earlier = signal.signal(signal.SIGINT, defer)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, earlier)
