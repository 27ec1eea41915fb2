"""The machine's cores, divided among the searches that are running in this process."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

T = TypeVar("T")

#: Set this to end every search at its next step.
stop = threading.Event()

_count = cpu_count()
_claims: list[int] = []
_lock = threading.Lock()
_limits = ExitStack()
_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(_count, 8), "phreatic")


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # Threads do not survive a fork.


def limit(count: int) -> None:
    """Use at most this many cores from now on."""
    global _count
    _count = count


def share() -> int:
    """Return the number of cores that one search may use at this moment."""
    return max(1, _count // max(1, len(set(_claims))))


@contextmanager
def claim() -> Iterator[None]:
    """Count this thread as a running search. Meanwhile BLAS starts no threads of its own."""
    with _lock:
        if not _claims:
            _limits.enter_context(threadpool_limits(1, "blas"))
        _claims.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _claims.remove(threading.get_ident())
            if not _claims:
                _limits.close()


def each(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Call `work` on every item, over this search's share of the cores. It should release the GIL."""
    queue = iter(items := list(items))

    def drain() -> None:
        for item in queue:
            work(item)

    helpers = [_pool.submit(drain) for _ in range(min(share(), len(items)) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


Work = Callable[[np.ndarray], tuple[np.ndarray, ...]]

#: Runs a piece of work on groups of the items and returns the results in order. A cluster puts its own here.
runner: ContextVar[Callable[[Work, np.ndarray], list[tuple[np.ndarray, ...]]]] = ContextVar(
    "runner", default=lambda work, items: [work(items)]
)


def in_groups(work: Work, count: int) -> tuple[np.ndarray, ...]:
    """Run `work` on the items below `count`, whole or in groups. It returns arrays with a row an item."""
    return tuple(np.concatenate(parts) for parts in zip(*runner.get()(work, np.arange(count)), strict=True))
