"""Recording a study in MLflow: its run, a child run a trial, and all that is needed to reproduce it."""

import math
import tempfile
import time
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.entities import Metric, Param
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from phreatic.pipeline.hashes import code_hash, data_hash
from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.problems.study import Study
from phreatic.pipeline.records.store import Store

_OPTIONAL = ("well", "sample", "below_detection", "co3", "f", "no3", "nh4", "fe")
_TRIAL_RESULTS = ("val_rmse", "state", "chosen")


def _log(store: Store, run: str, params: Mapping[str, Any], series: Mapping[str, Mapping[int, float]]) -> None:
    now = int(time.time() * 1000)
    metrics = [
        Metric(name, value, now, step)
        for name, values in series.items()
        for step, value in values.items()
        if math.isfinite(value)
    ]
    store.client.log_batch(run, metrics, [Param(name, str(value)) for name, value in params.items()])


def record(store: Store, problem: Problem, data: pd.DataFrame, study: Study) -> str:
    """Log a study, and return its run's id."""
    times = study.search_times
    client, experiment = store.client, store.experiment(problem.config.name)
    hashes = {"data_hash": data_hash(data), "code_hash": code_hash()}
    tags = hashes | {"phreatic": version("phreatic"), "search_start": str(times[0]), "search_end": str(times[1])}
    run = client.create_run(experiment, int(times[0] * 1000), tags, problem.name).info.run_id
    _log(store, run, study.params | hashes, {name: {0: value} for name, value in study.metrics.items()} | study.series)
    for number, trial in enumerate(study.tables["trials"].to_dict("records")):
        params = {str(name): value for name, value in trial.items() if name not in _TRIAL_RESULTS}
        name = ", ".join(f"{key} {value}" for key, value in params.items() if key != "epochs")
        child = client.create_run(
            experiment, tags={"mlflow.parentRunId": run, "phreatic": tags["phreatic"]}, run_name=name
        ).info.run_id
        curve = study.trial_curves[number] if study.trial_curves else {}
        _log(store, child, params, {"val_rmse": {0: trial["val_rmse"]}, "train_loss": curve})
        client.set_terminated(child, "FINISHED" if trial["state"] == "complete" else "FAILED")
    with tempfile.TemporaryDirectory(dir=store.workspace.private, suffix=".partial") as scratch:
        client.log_artifacts(run, str(_pack(Path(scratch), problem, data, study)))
    client.set_terminated(run)
    return run


def _pack(scratch: Path, problem: Problem, data: pd.DataFrame, study: Study) -> Path:
    """Lay out a run's artifacts."""
    folder = scratch / "artifacts"
    (folder / "tables").mkdir(parents=True)
    for name, table in study.tables.items():
        table.to_parquet(folder / "tables" / f"{name}.parquet", index=False)
    data.to_parquet(folder / "data.parquet", index=False)
    (folder / "config.yaml").write_text(problem.config.dump(), "utf-8")
    study.tested.save(folder / "tested.zip")
    study.model.save(scratch / "model.zip")
    given, answer = problem.example(data, study.model)
    # MLflow refuses whole numbers where it expects doubles, and raw tables have them. The model checks types itself.
    required = set(given) & set(getattr(problem, "columns", given)) - set(_OPTIONAL)
    inputs = Schema([ColSpec(AnyType(), name, required=name in required) for name in given])
    warnings.filterwarnings("ignore", category=UserWarning, module="mlflow")  # hints on signatures and examples
    mlflow.pyfunc.save_model(
        str(folder / "model"),
        python_model=str(Path(__file__).with_name("pyfunc.py")),
        artifacts={"model": str(scratch / "model.zip")},
        model_config={"estimator": type(study.model).__name__},
        signature=ModelSignature(inputs, infer_signature(answer).inputs),
        pip_requirements=[f"phreatic=={version('phreatic')}"],
    )
    return folder
