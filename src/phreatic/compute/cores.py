"""The machine's cores, divided among the searches that are running in this process."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from joblib import cpu_count
from threadpoolctl import threadpool_limits

#: Set this to end every search at its next step.
stop = threading.Event()

_count = cpu_count()
_claims: list[int] = []
_lock = threading.Lock()
_limits = ExitStack()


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


def each(work: Callable[[int], object], items: Iterable[int]) -> None:
    """Call `work` on every item, over this search's share of the cores. It should release the GIL."""
    queue = iter(list(items))

    def drain() -> None:
        for item in queue:
            work(item)

    helpers = [_pool.submit(drain) for _ in range(share() - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
