"""Prefect and MLflow servers on loopback, for as long as a command needs them."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from phreatic.pipeline.workspace import Workspace, sqlite
from phreatic.tables.errors import DataError

HOST = "127.0.0.1"
_PATIENCE = 180  # seconds

#: Waits until the server answers, and returns its address.
Ready = Callable[[], str]


def free_port(wanted: int = 0) -> int:
    """Return the wanted port, or any free one if it is taken."""
    with socket.socket() as probe:
        if os.name == "posix":  # As the servers do, so that a port that was just given up counts as free.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, wanted))
        except OSError:
            probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def _running(
    workspace: Workspace, name: str, arguments: list[str], port: int, health: str, **env: str
) -> Iterator[Ready]:
    url, log, starting = f"http://{HOST}:{port}", workspace.private / f"{name}.log", workspace.lock(name)
    tether = [sys.executable, "-m", "phreatic.pipeline.services.tether"]
    command = [*tether, sys.executable, "-m", *arguments]
    env = os.environ | env | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])}
    starting.acquire()  # Two servers must not create one database at once.
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=env, start_new_session=True
        )

    def ready() -> str:
        deadline = time.monotonic() + _PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            try:
                urllib.request.urlopen(url + health, timeout=5).close()
            except OSError:
                time.sleep(0.1)
            else:
                starting.release()
                return url
        raise DataError(f"The {name} server did not start. Its log is {log}.")

    try:
        yield ready
    finally:
        process.communicate()
        starting.release()


@contextmanager
def prefect(workspace: Workspace, ui: bool = False) -> Iterator[Ready]:
    """Start a private server and point this process at it, unless PREFECT_API_URL names a team's own."""
    if theirs := os.environ.get("PREFECT_API_URL"):
        yield lambda: theirs.rstrip("/").removesuffix("/api")
        return
    port = free_port(4200 if ui else 0)
    os.environ["PREFECT_API_URL"] = f"http://{HOST}:{port}/api"
    arguments = [f"{__package__}.prefect_server", HOST, str(port)]
    env = {
        "PREFECT_SERVER_UI_ENABLED": str(ui),
        # Prefect's default lets any web page call the API, which can run code.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port},http://localhost:{port}",
        # Otherwise a profile or a .env file could have this server migrate a team's database.
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": sqlite(workspace.private / "prefect" / "prefect.db", "+aiosqlite"),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    (workspace.private / "prefect").mkdir(exist_ok=True)
    try:
        with _running(workspace, "prefect", arguments, port, "/api/health", **env) as ready:
            yield ready
    finally:
        del os.environ["PREFECT_API_URL"]


def mlflow(workspace: Workspace, uri: str, registry: str) -> AbstractContextManager[Ready]:
    """Start MLflow's UI on a store, with one worker and no job runner or gateway, unless it is a team's own server."""
    if uri.startswith(("http://", "https://")):
        return nullcontext(lambda: uri)
    port = free_port(5000)
    arguments = ["mlflow", "ui", "--backend-store-uri", uri, "--registry-store-uri", registry]
    arguments += ["--workers", "1", "--no-serve-artifacts", "--host", HOST, "--port", str(port)]
    env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    return _running(workspace, "mlflow", arguments, port, "/health", **env)
