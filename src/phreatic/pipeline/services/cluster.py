"""Sending groups of trials, members or wells to Dask workers. All that they need travels with the task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE

from phreatic.compute import cores, progress
from phreatic.pipeline import OFFLINE
from phreatic.tables.errors import DataError


@task(cache_policy=NO_CACHE, persist_result=False)
def train_group(work: cores.Work, items: list[int]) -> list[np.ndarray]:
    from distributed import get_worker

    cores.limit(get_worker().state.nthreads)
    return list(work(np.array(items)))


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Make `cores.in_groups` use the scheduler at this address, if there is one."""
    if not address:
        yield
        return
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise DataError(
            "The config sets `dask`, which needs an extra: pip install '.[dask]' in a clone of phreatic."
        ) from None
    with DaskTaskRunner(address=address) as runner:
        client = runner.client
        client.wait_for_workers(1, timeout=120)
        client.run(lambda settings: __import__("os").environ.update(settings), OFFLINE)

        def scatter(work: cores.Work, items: np.ndarray) -> list[Any]:
            groups = np.array_split(items, min(len(items), max(1, len(client.nthreads()))))
            futures = [runner.submit(train_group, {"work": work, "items": group.tolist()}) for group in groups]
            for future in futures:
                while not future.wrapped_future.done():
                    cores.stop.wait(0.05)
                    progress.report("", 0, 0)
            return [future.result() for future in futures]

        token = cores.runner.set(scatter)
        try:
            yield
        finally:
            cores.runner.reset(token)
