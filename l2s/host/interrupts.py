"""Ctrl-C and SIGTERM at a moment when stopping would lose work or leave processes behind."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from l2s.core.errors import Interrupted
from l2s.formats.text import printable


class Terminated(SystemExit):
    """SIGTERM in a process without a handler of its own. It exits with the status that a shell would show."""

    advice = ""  # on how to go on

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class StopRequest(threading.Event):
    """It is set once Ctrl-C or SIGTERM has come."""

    at_once = False

    @contextmanager
    def abandoning(self) -> Iterator[None]:
        """For work that changes nothing: a signal ends the block at once, and the code after it goes on."""
        try:
            try:
                self.at_once = True
                yield
            finally:
                self.at_once = False
        except BaseException:  # numba wraps the KeyboardInterrupt, and actors may die of the same signal
            if not self.is_set():
                raise


@contextmanager
def deferred_interrupt() -> Iterator[StopRequest]:
    """Ctrl-C and SIGTERM set the event, and take effect after the block. A second Ctrl-C stops at once."""
    request, received = StopRequest(), set[int]()

    def defer(number: int, _: object) -> None:
        again = number == signal.SIGINT and request.is_set()
        received.add(number)
        request.set()
        if again or request.at_once:
            request.at_once = False
            raise KeyboardInterrupt

    try:
        with _handled(signal.SIGINT, defer, even_if_ignored=True), _handled(signal.SIGTERM, defer):
            yield request
    finally:
        if signal.SIGTERM in received:
            if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
                raise Terminated
            signal.raise_signal(signal.SIGTERM)
    if received:
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the block, and come out of it as themselves.

    numba turns an exception from a signal handler into a SystemError, or swallows it while it compiles.
    """
    stops: list[BaseException] = []
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def stop(number: int, frame: Any) -> None:
        try:
            if not callable(handler := earlier[signal.Signals(number)]):
                raise Terminated if number == signal.SIGTERM else KeyboardInterrupt
            handler(number, frame)
        except BaseException as error:
            stops.append(error)
            raise

    try:
        with _handled(signal.SIGINT, stop), _handled(signal.SIGTERM, stop):
            yield
    except Terminated as error:
        if error.advice and earlier[signal.SIGTERM] is signal.SIG_DFL:  # only the outermost block says it
            print(printable(error.advice), file=sys.stderr)
        raise
    except Exception:
        if not stops:
            raise
    if stops:
        raise stops[0] from None


@contextmanager
def resumable(advice: str) -> Iterator[None]:
    """Work that either signal may stop. The advice says how to go on; an outer block's takes its place."""
    with interruptible():
        try:
            with interruptible():
                yield
        except KeyboardInterrupt:
            raise Interrupted(advice) from None
        except Terminated as stop:
            stop.advice = advice
            raise


@contextmanager
def _handled(number: signal.Signals, handler: Any, even_if_ignored: bool = False) -> Iterator[None]:
    """Only the main thread can take a signal, and a handler from outside Python could not be put back."""
    earlier = signal.getsignal(number)
    ignored = earlier is signal.SIG_IGN and (number == signal.SIGTERM or not even_if_ignored)
    if threading.current_thread() is not threading.main_thread() or earlier is None or ignored:
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier)
