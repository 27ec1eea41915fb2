"""Ending what a killed run left behind. Call it only while holding the workspace's run lock."""

import shutil
import time

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import flow_run
from prefect.states import Crashed

from phreatic.pipeline.config import Config
from phreatic.pipeline.records.registry import Registry
from phreatic.pipeline.records.store import Store

_SETTLED = 600  # seconds after which a partial file cannot be another command's, still being written


def tidy(store: Store, registries: list[Registry], config: Config) -> None:
    workspace = store.workspace
    for registry in registries:
        registry.drop_pending()
    for run in store.client.search_runs(
        [store.experiment(config.name)], "attributes.status = 'RUNNING' and tags.phreatic != ''"
    ):
        store.client.set_terminated(run.info.run_id, "KILLED")
    folders = workspace.processed, workspace.reports, workspace.archive
    for path in [
        *workspace.private.glob("*.partial"),
        *workspace.store.glob(".*.partial*"),
        *(p for f in folders for p in f.rglob(".*.partial")),
    ]:
        if time.time() - path.stat().st_mtime > _SETTLED:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    # The lock's last holder wrote its id here. If that run still counts as running, it was killed.
    marker = workspace.private / "last-flow-run"
    if marker.exists() and len(last := marker.read_text()) == 36:
        with get_client(sync_client=True) as client:
            running = FlowRunFilter.model_validate({"id": {"any_": [last]}, "state": {"type": {"any_": ["RUNNING"]}}})
            for stale in client.read_flow_runs(flow_run_filter=running):
                client.set_flow_run_state(stale.id, Crashed(message="Its process was killed."), force=True)
    marker.write_text(str(flow_run.id))
