"""The schedule, Dask and a team's MLflow server, all real and on loopback."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pandas as pd
import pytest
from conftest import (
    TINY_CONFIG,
    champions,
    command,
    environment,
    listening,
    phreatic,
    running,
    save_levels,
    tiny_workspace,
    until,
)

from phreatic import synthetic
from phreatic.pipeline import OFFLINE
from phreatic.pipeline.services.servers import free_port

pytestmark = pytest.mark.slow
LEVELS_ONLY = TINY_CONFIG.split("identify:")[0]


@pytest.fixture
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}", received
    server.shutdown()


def test_a_schedule_fires_with_new_data_between_and_tells_of_a_failure(tmp_path, webhook):
    folder, (url, received) = tiny_workspace(tmp_path), webhook
    (folder / "config.yaml").write_text(
        LEVELS_ONLY + "schedule: {cron: '* * * * *', timezone: Asia/Shanghai}\nnotify: custom-webhook/alarm"
    )
    save_levels(folder, 180)

    def scheduled(state):
        with sqlite3.connect(folder / ".phreatic/prefect/prefect.db") as prefect:
            return prefect.execute(
                "SELECT count(*) FROM flow_run WHERE auto_scheduled AND state_name = ?", [state]
            ).fetchone()[0]

    with running(command("schedule", "config.yaml"), folder) as schedule:
        api = until(lambda: re.search(r"Runs: (\S+)", schedule.said()))[1] + "/api"
        block = f"from prefect.blocks.notifications import CustomWebhookNotificationBlock as B; B(name='a', url='{url}', json_data={{'text': '{{{{body}}}}'}}).save('alarm')"
        subprocess.run(
            [sys.executable, "-c", block],
            env=environment(**OFFLINE, PREFECT_API_URL=api, PREFECT_HOME=str(tmp_path / "other")),
            check=True,
        )
        for version, months in (1, 186), (2, 192), (3, 10):
            until(lambda: list(folder.glob(f"data/archive/*/v{version}-*")), 300)  # noqa: B023
            save_levels(folder, months)
        until(lambda: scheduled("Failed"))
        assert scheduled("Completed") >= 2
    assert (schedule.returncode, champions(folder)) == (1, {"tiny-lstm": 3}), schedule.said()
    assert "too short" in received[0]["text"] and "last scheduled run failed" in schedule.said()


def test_dask_gives_the_local_result_though_a_worker_is_killed(tmp_path):
    from distributed import Client

    port, results = free_port(), []
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local, remote, elsewhere = (tmp_path / name for name in ("local", "remote", "workers"))
    elsewhere.mkdir()
    for folder in local, remote:
        save_levels(tiny_workspace(folder), 192, lambda _: synthetic.Field(wells=4).table())
        synthetic.samples(dict.fromkeys(synthetic.AQUIFERS, 45), spread=0.4).to_csv(
            folder / "data/synthetic_samples.csv", index=False
        )
    (remote / "config.yaml").write_text(f"{TINY_CONFIG}dask: {address}")
    phreatic(local, "run", "config.yaml")
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *private]
    with (
        running([*dask, "scheduler", "--port", str(port), *private], elsewhere),
        running(worker, elsewhere, **OFFLINE, PREFECT_HOME=str(elsewhere)),
        running(worker, elsewhere, **OFFLINE, PREFECT_HOME=str(elsewhere)) as doomed,
        Client(address, timeout=60) as cluster,
    ):
        cluster.wait_for_workers(2)
        victim = next(name for name, pid in cluster.run(os.getpid).items() if pid == doomed.pid)
        with running(command("run", "config.yaml"), remote) as run:
            done = lambda: cluster.run(lambda dask_worker: dask_worker.state.executed_count)  # noqa: E731
            until(lambda: run.poll() is not None or (min(done().values()) >= 2 and cluster.processing()[victim]))
            assert run.poll() is None, run.said()
            doomed.kill()
            assert run.wait(400) == 0, run.said()
    for folder in local, remote:
        results.append([pd.read_csv(folder / f"reports/tiny/{name}.csv") for name in ("forecast", "source_scores")])
    for ours, theirs in zip(*results, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9)


@pytest.fixture
def postgres():
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("Needs PostgreSQL from Debian's packages.")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        subprocess.run(
            [found[-1], "-D", "db", "-U", "phreatic", "-A", "trust", "-E", "UTF8"], cwd=folder, user=user, check=True
        )
        control = [found[-1].with_name("pg_ctl"), "-D", "db", "-l", "log", "-w"]
        subprocess.run(
            [*control, "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start"], cwd=folder, user=user, check=True
        )
        yield f"postgresql+psycopg2://phreatic@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "-m", "immediate", "stop"], cwd=folder, user=user, check=True)


def test_tracking_on_a_server_backed_by_postgresql(tmp_path, postgres):
    folder, port = tiny_workspace(tmp_path / "study"), free_port()
    server = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri",
        postgres,
        "--workers",
        "1",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    team = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    with running(
        [sys.executable, "-m", "phreatic.pipeline.services.tether", *server],
        tmp_path,
        **OFFLINE,
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    ):
        until(lambda: listening(port))
        phreatic(folder, "run", "config.yaml", **team)
        assert phreatic(folder, "run", "config.yaml", **team).count("was not retrained") == 2
        assert "tiny-lstm version 1" in phreatic(folder, "forecast", "config.yaml", **team)
    assert not (folder / "mlruns").exists()
    assert pd.read_sql("SELECT alias FROM registered_model_aliases", postgres)["alias"].tolist() == ["champion"] * 2


def test_the_uis_answer_only_to_loopback_names_from_a_folder_of_any_name(tmp_path):
    (folder := tmp_path / "50%20? 矿").mkdir()
    (folder / ".env").write_text(f"PREFECT_SERVER_DATABASE_CONNECTION_URL=sqlite+aiosqlite:///{tmp_path}/theirs.db")
    with running(command("ui", "--no-browser"), folder) as ui:
        for url in until(lambda: "Ctrl-C" in ui.said() and re.findall(r"http://127\S+", ui.said())):
            assert b"<html" in urlopen(url).read()
            with pytest.raises(HTTPError, match="40[03]"):
                urlopen(Request(url, headers={"Host": "other.test"}))
    assert list(tmp_path.iterdir()) == [folder]
