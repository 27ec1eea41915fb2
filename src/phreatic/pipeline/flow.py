"""The Prefect flow: from files to registered models and a bulletin."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import Timeout
from prefect import flow, get_run_logger, task
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed
from prefect.task_runners import ThreadPoolTaskRunner

from phreatic.compute import cores, progress
from phreatic.pipeline import recovery, release
from phreatic.pipeline.config import Config
from phreatic.pipeline.problems import problems
from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.problems.study import Study
from phreatic.pipeline.records.registry import Registry
from phreatic.pipeline.records.store import Store
from phreatic.pipeline.release import Entry
from phreatic.pipeline.services import cluster
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.files import write_table
from phreatic.tables.reading import Reading

step = task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{problem.subject}")
# Finished training is kept under a key of the data, settings and code, so that a run that was cut short resumes.
resumable = task(
    cache_key_fn=lambda context, given: f"{context.task.name}-{given['problem'].fingerprint(given['data'])}",
    persist_result=True,
    task_run_name="{problem.subject}",
)


@dataclass
class Outcome:
    """What a run did, for whoever started it."""

    scores: dict[str, pd.DataFrame]
    decisions: list[str]
    doubts: int
    report: Path


def _keep(table: pd.DataFrame, problem: Problem, workspace: Workspace, stage: str = "") -> None:
    write_table(table, workspace.processed / f"{problem.config.name}-{problem.subject}{stage}.parquet")


@step
def ingest(problem: Problem, workspace: Workspace) -> Reading:
    reading = problem.ingest(raw := problem.read())
    _keep(raw.table, problem, workspace, "-raw")
    _keep(reading.table, problem, workspace)
    return reading


@step
def impute(problem: Problem, data: pd.DataFrame, workspace: Workspace) -> None:
    _keep(problem.impute(data), problem, workspace, "-imputed")


@step
def normalise(problem: Problem, data: pd.DataFrame, workspace: Workspace) -> None:
    _keep(problem.normalise(data), problem, workspace, "-normalised")


@resumable
def search(problem: Problem, data: pd.DataFrame) -> tuple[Any, tuple[float, float]]:
    with cores.claim():
        start = time.time()
        return problem.search(data), (start, time.time())


@resumable
def evaluate(problem: Problem, data: pd.DataFrame, searched: Any) -> Study:
    with cores.claim():
        study = problem.evaluate(data, searched[0])
    study.search_times = searched[1]
    return study


def _train(entries: list[Entry], kept: Path, address: str | None) -> None:
    """Search and evaluate every problem at once."""
    cores.stop.clear()
    searching, evaluating = search.with_options(result_storage=kept), evaluate.with_options(result_storage=kept)
    with cluster.connected(address if entries else None):
        searches = [searching.submit(entry.problem, entry.reading.table) for entry in entries]
        studies = [
            evaluating.submit(entry.problem, entry.reading.table, found)
            for entry, found in zip(entries, searches, strict=True)
        ]
        try:
            for entry, found, study in zip(entries, searches, studies, strict=True):
                found.result()  # This raises the search's own error, rather than that its successor could not start.
                entry.new = study.result()
        except BaseException:
            cores.stop.set()  # A thread cannot be interrupted; the searches look at this.
            raise


def _run(config: Config, workspace: Workspace, force: bool) -> Outcome:
    readings = [(problem, ingest(problem, workspace)) for problem in problems(config)]
    store, kept = Store(workspace), workspace.private / "unfinished" / config.name
    entries = [Entry(Registry(store, problem), reading) for problem, reading in readings]
    recovery.tidy(store, [entry.registry for entry in entries], config)
    for problem, reading in readings:
        impute(problem, reading.table, workspace)
        normalise(problem, reading.table, workspace)
    if force:
        shutil.rmtree(kept, ignore_errors=True)
    _train([entry for entry in entries if force or not entry.unchanged()], kept, config.dask)
    progress.report("Registering and reporting", 0, 1)
    decisions, report = release.release(entries, config, workspace)
    shutil.rmtree(kept, ignore_errors=True)
    for decision in decisions:
        get_run_logger().info(decision)
    scores = {entry.problem.subject: (entry.new or entry.serving).tables["scores"] for entry in entries}
    return Outcome(
        scores, decisions, sum(note.kind != "read" for _, reading in readings for note in reading.notes), report
    )


# Threads, because the kernels release the GIL: the searches then share one import of Lightning, and the cores.
@flow(name="phreatic", task_runner=ThreadPoolTaskRunner(max_workers=8), persist_result=False)
def retrain(config: str, workspace: str = ".", force: bool = False, wait: bool = True) -> Any:
    """Train what has changed, and write the bulletin. Without `wait`, skip if this study is already running."""
    place, settings = Workspace(Path(workspace).resolve()), Config.read(config)
    mine, turn = place.lock(f"study-{settings.name}"), place.lock("run")
    if not _taken(mine, wait):
        return Completed(name="Skipped", message="This study was already running.")
    try:
        _taken(turn, True)
        return _run(settings, place, force)
    except Exception as error:
        if settings.notify:
            _notify(settings.notify, f"phreatic: {settings.name} failed", str(error))
        raise
    finally:
        turn.release()
        mine.release()


def _taken(lock: Any, wait: bool) -> bool:
    with suppress(Timeout):
        return bool(lock.acquire(timeout=0))
    progress.report("Waiting for another run in this workspace", 0, 1)
    return wait and bool(lock.acquire())


def _notify(slug: str, subject: str, body: str) -> None:
    try:
        block: Any = Block.load(slug)
        block.notify(body, subject)
    except Exception:  # The run's own error is the one to raise.
        get_run_logger().exception("The notification through %s could not be sent.", slug)
