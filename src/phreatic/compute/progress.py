"""Long work says how far it is; whoever cares listens."""

from collections.abc import Callable

from phreatic.compute import cores

#: Each is called with a label, the steps done and the steps in all, from the thread that does the work.
listeners: list[Callable[[str, int, int], None]] = []


def report(label: str, done: int, total: int) -> None:
    """Tell the listeners, unless the label is empty, and end the work if a stop was asked for."""
    if cores.stop.is_set():
        raise InterruptedError("Stopped on request.")
    for listener in listeners if label else ():
        listener(label, done, total)
