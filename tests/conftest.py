import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

from phreatic import Forecaster, SourceClassifier, synthetic
from phreatic.tables.ions import IONS

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
TINY_LSTM = {"units": [4, 6], "learning_rates": [0.02], "epochs": 30, "members": 2}
TINY_ELMAN = {"hidden": [4, 6], "population": 6, "generations": 3, "epochs": 40, "members": 2, "repeats": 1}
TINY_CONFIG = f"""
name: tiny
forecast:
  data: data/synthetic_levels.csv
  settings: {TINY_LSTM}
identify:
  data: data/synthetic_samples.csv
  settings: {TINY_ELMAN | {"blend": {"elman": 1, "discriminant": 1}}}
"""


def command(*arguments):
    return [sys.executable, "-m", "phreatic", *map(str, arguments)]


def environment(**more):
    """The user's environment, without what importing the pipeline has put in ours."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_"))} | more


def phreatic(folder, *arguments, fails=False, **env):
    done = subprocess.run(
        command(*arguments), cwd=folder, env=environment(**env), capture_output=True, text=True, timeout=400
    )
    said = done.stdout + done.stderr
    assert (done.returncode != 0) == fails, said
    assert "Traceback" not in said, said
    return said


def tiny_workspace(folder):
    shutil.copytree(ROOT / "data", folder / "data", ignore=shutil.ignore_patterns("processed", "archive"))
    (folder / "config.yaml").write_text(TINY_CONFIG)
    return folder


def client(folder):
    import phreatic.pipeline  # noqa: F401, I001  (turns MLflow's telemetry off)
    from mlflow import MlflowClient

    return MlflowClient(*[f"sqlite:///{folder}/mlruns/mlflow.db"] * 2)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PHREATIC_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("The real data is not ours to ship; set PHREATIC_DATA to its folder (docs/accuracy.md).")
    return folder


@pytest.fixture(scope="session")
def history():
    return synthetic.Field(wells=3).table()


@pytest.fixture(scope="session")
def past(history):
    return history[history["date"] < "2014"]


@pytest.fixture(scope="session")
def forecaster(past):
    return Forecaster(settings=TINY_LSTM | {"epochs": 100}).fit(past)


@pytest.fixture(scope="session")
def samples():
    return synthetic.samples(dict.fromkeys(synthetic.AQUIFERS, 12))


@pytest.fixture(scope="session")
def classifier(samples):
    return SourceClassifier().fit(samples[["sample", *IONS]], samples["source"])


@contextmanager
def running(arguments, folder, **env):
    """Run a process for the length of a block, with its output in a log file."""
    with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".log", delete=False) as log:
        process = subprocess.Popen(
            arguments, cwd=folder, env=environment(**env), stdin=subprocess.PIPE, stdout=log, stderr=log
        )
    process.said = Path(log.name).read_text
    try:
        yield process
    finally:
        if "phreatic.pipeline.services.tether" not in arguments:  # That one ends its server when its input closes.
            process.terminate()
        process.communicate(timeout=90)


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def champions(folder):
    return {
        model.name: int(model.aliases["champion"])
        for model in client(folder).search_registered_models()
        if model.aliases
    }


def save_levels(folder, months, change=lambda table: table):
    change(synthetic.Field(months=months).table()).to_csv(folder / "data" / "synthetic_levels.csv", index=False)
