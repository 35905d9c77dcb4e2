"""The garbage collector, and running out of memory as a sentence that says what to lower."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager

from l2s.core.errors import UserError

# torch raises RuntimeError or a subclass, depending on which allocator or library failed.
_ON_GPU = re.compile(r"(CUDA|HIP|XPU|MPS).* out of memory|_STATUS_ALLOC_FAILED")
_ON_CPU = re.compile(r"DefaultCPUAllocator|std::bad_alloc")


def exhausted(error: BaseException) -> str | None:
    """What ran out of memory, if that is the error."""
    if isinstance(error, UserError) and isinstance(error.__cause__, RuntimeError):  # from a plugin's network
        error = error.__cause__
    text = str(error) if isinstance(error, RuntimeError) else ""
    if _ON_GPU.search(text):
        return "The GPU"
    return "The machine" if isinstance(error, MemoryError) or _ON_CPU.search(text) else None


@contextmanager
def out_of_memory(advice: str) -> Iterator[None]:
    """The advice ends the sentence that says what ran out."""
    try:
        yield
    except Exception as error:
        if what := exhausted(error):
            raise UserError(f"{what} ran out of memory {advice}") from None
        raise


def reuse_memory() -> None:
    """Once glibc has freed a large block, it reuses the memory of smaller ones instead of mapping it anew."""
    bytes(30 << 20)


@contextmanager
def rare_collections() -> Iterator[None]:
    """Imports, reading and roll-outs make many objects and few cycles, so the garbage collector can wait."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 200_000), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
