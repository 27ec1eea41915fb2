"""Runs that are killed, collide, or run out of disk."""

import resource
import shutil
import signal
import sqlite3
import subprocess

import psutil
import pytest
from conftest import champions, client, command, environment, phreatic, running, save_levels, tiny_workspace, until

pytestmark = pytest.mark.slow
FIRST = {"tiny-lstm": 1, "tiny-ga-elman": 1}


@pytest.fixture(scope="module")
def collided(tmp_path_factory):
    folder = tiny_workspace(tmp_path_factory.mktemp("collided"))
    save_levels(folder, 186)
    with running(command("run", "config.yaml"), folder) as one, running(command("run", "config.yaml"), folder) as other:
        assert (one.wait(400), other.wait(400)) == (0, 0), one.said() + other.said()
    return folder


@pytest.fixture
def workspace(collided, tmp_path):
    save_levels(folder := shutil.copytree(collided, tmp_path / "copy"), 192)
    return folder


def states(folder, table):
    with sqlite3.connect(folder / ".phreatic/prefect/prefect.db") as prefect:
        return [name for (name,) in prefect.execute(f"SELECT state_name FROM {table}")]


def test_two_first_runs_at_once_train_once(collided):
    assert champions(collided) == FIRST
    assert len(client(collided).search_model_versions()) == 2


def test_after_kills_at_several_stages_the_champion_answers_and_the_next_run_resumes(workspace):
    before = phreatic(workspace, "forecast", "config.yaml")
    stages = [
        ("Water balances", signal.SIGINT),
        ("Water balances", signal.SIGTERM),
        ("Univariate LSTM", signal.SIGKILL),
        ("Registering", signal.SIGKILL),
    ]
    for stage, sent in stages:
        with running(command("run", "config.yaml"), workspace) as run:
            until(lambda: stage in run.said())  # noqa: B023
            if stage == "Registering":
                until(lambda: list((workspace / ".phreatic").glob("*.partial")))
            servers = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(sent)
            assert run.wait(60) != 0
            assert "Traceback" not in run.said(), run.said()
        until(lambda: not any(one.is_running() and one.status() != "zombie" for one in servers), 30)  # noqa: B023
        assert phreatic(workspace, "forecast", "config.yaml") == before
    assert "search ..." not in phreatic(workspace, "run", "config.yaml")
    assert champions(workspace)["tiny-lstm"] == 2
    assert "Cached" in states(workspace, "task_run") and "Running" not in states(workspace, "flow_run")
    store = client(workspace)
    assert "RUNNING" not in {
        run.info.status for run in store.search_runs([store.get_experiment_by_name("tiny").experiment_id])
    }


def test_a_write_that_fails_leaves_the_old_champion_and_bulletin(workspace):
    bulletin = (workspace / "reports/tiny.html").read_bytes()
    most = len(bulletin) - 100_000  # room for everything but the bulletin, which is written after registering

    def cramped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    done = subprocess.run(
        command("run", "config.yaml"),
        cwd=workspace,
        env=environment(),
        preexec_fn=cramped,
        capture_output=True,
        text=True,
    )
    assert done.returncode and "File too large" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert (champions(workspace), len(client(workspace).search_model_versions())) == (FIRST, 2)
    assert (workspace / "reports/tiny.html").read_bytes() == bulletin
    assert "is now the champion" in phreatic(workspace, "run", "config.yaml")


def test_the_champions_answer_while_nothing_can_be_written(workspace):
    phreatic(workspace, "models", "config.yaml")  # A copied workspace must be written to once, to repair its paths.

    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    for arguments, answer in (["forecast"], "2017-12-01"), (["identify", "data/synthetic_inrush.csv"], "mixture"):
        asked = command(arguments[0], "config.yaml", *arguments[1:])
        done = subprocess.run(asked, cwd=workspace, env=environment(), preexec_fn=full, capture_output=True, text=True)
        assert (done.returncode, answer in done.stdout, "was not archived" in done.stderr) == (0, True, True), (
            done.stderr
        )
