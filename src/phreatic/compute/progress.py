"""Long work says how far it is; whoever cares listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from phreatic.compute import cores

#: Each is called with a label, the steps done and the steps in all, from the thread that does the work.
listeners: list[Callable[[str, int, int], None]] = []
_hushed = ContextVar("hushed", default=False)


def report(label: str, done: int, total: int) -> None:
    """Tell the listeners, unless the label is empty, and end the work if a stop was asked for."""
    if cores.stop.is_set():
        raise InterruptedError("Stopped on request.")
    for listener in listeners if label and not _hushed.get() else ():
        listener(label, done, total)


@contextmanager
def hushed() -> Iterator[None]:
    """Keep the inner steps of repeated work to itself."""
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)
