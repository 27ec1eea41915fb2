"""Running the flow from a command, with whatever servers that takes."""

import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from phreatic.pipeline.config import Config
from phreatic.pipeline.services import servers
from phreatic.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from phreatic.pipeline.flow import Outcome


def run(config: Config, force: bool) -> "Outcome":
    """Run the flow once, on a private Prefect server."""
    with servers.prefect(Workspace()) as ready:
        # These imports take as long as the server does to start.
        from phreatic.pipeline.flow import retrain

        import_module("phreatic.compute.population")
        ready()
        try:
            return retrain(str(config.path), str(Workspace().root), force)
        finally:
            _deliver()


def _deliver() -> None:
    """Send Prefect's queued logs and events while there is still a server to take them."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


def ui(announce: Callable[[str, str], None]) -> None:
    """Serve both UIs until interrupted."""
    from phreatic.pipeline.records.store import Store

    workspace = Workspace()
    store = Store(workspace)
    with servers.prefect(workspace, ui=True) as prefect, servers.mlflow(workspace, store.uri, store.registry) as mlflow:
        announce(mlflow(), prefect())
        threading.Event().wait()
