"""The Prefect flow: from files to registered models and a report."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner

from phreatic.compute import cores
from phreatic.pipeline import publish, tracking
from phreatic.pipeline.config import Config
from phreatic.pipeline.problems import problems
from phreatic.pipeline.registry import Registry
from phreatic.pipeline.store import Store
from phreatic.pipeline.study import Problem, Study
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.files import write_table
from phreatic.tables.levels import Reading

step = task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{problem.subject}")


@dataclass
class Outcome:
    """What a run did, for whoever started it."""

    scores: dict[str, pd.DataFrame]
    decisions: list[str]
    report: Path


def _keep(table: pd.DataFrame, problem: Problem, stage: str = "") -> pd.DataFrame:
    write_table(table, Workspace().processed / f"{problem.config.name}-{problem.subject}{stage}.parquet")
    return table


@step
def ingest(problem: Problem) -> Reading:
    reading = problem.ingest(raw := problem.read())
    _keep(raw.table, problem, "-raw")
    _keep(reading.table, problem)
    return reading


@step
def impute(problem: Problem, data: pd.DataFrame) -> None:
    _keep(problem.impute(data), problem, "-imputed")


@step
def normalise(problem: Problem, data: pd.DataFrame) -> None:
    _keep(problem.normalise(data), problem, "-normalised")


@step
def search(problem: Problem, data: pd.DataFrame) -> tuple[Any, tuple[float, float]]:
    with cores.claim():
        start = time.time()
        return problem.search(data), (start, time.time())


@step
def evaluate(problem: Problem, data: pd.DataFrame, searched: tuple[Any, Any]) -> Study:
    with cores.claim():
        return problem.evaluate(data, searched[0])


# Threads, because the kernels release the GIL: the searches then share one import of Lightning, and the cores.
@flow(name="phreatic", task_runner=ThreadPoolTaskRunner(max_workers=8), persist_result=False)
def retrain(config: str) -> Outcome:
    """Train what a config describes, in the current folder's workspace."""
    workspace, settings = Workspace(), Config.read(config)
    with workspace.lock("run"):
        todo = problems(settings)
        readings = [ingest(problem) for problem in todo]
        data = [reading.table for reading in readings]
        for problem, table in zip(todo, data, strict=True):
            impute(problem, table)
            normalise(problem, table)
        searches: list[Any] = [search.submit(problem, table) for problem, table in zip(todo, data, strict=True)]
        studies = [evaluate.submit(*case) for case in zip(todo, data, searches, strict=True)]
        store = Store(workspace)
        done = [
            (p, table, s.result()[1], study.result())
            for p, table, s, study in zip(todo, data, searches, studies, strict=True)
        ]
        runs = [tracking.record(store, problem, table, study, times) for problem, table, times, study in done]
        results = {d[0].subject: d[0].results(r, d[3]) for d, r in zip(done, readings, strict=True)}
        synthetic = any(table.iloc[:, 0].astype(str).str.startswith("synthetic").any() for table in data)
        report = publish.report(workspace, settings, results, [], synthetic)
        decisions = []
        for problem, run in zip(todo, runs, strict=True):
            registry = Registry(store, problem)
            registry.crown(version := registry.register(run, {}))
            decisions.append(f"{problem.name} version {version.version} is the champion.")
    return Outcome({p.subject: study.tables["scores"] for p, _, _, study in done}, decisions, report)
