"""The flow as a deployment, retraining on a config's cron."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from phreatic.pipeline.config import Config
from phreatic.pipeline.services import servers
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.errors import DataError


def serve(config: Config, announce: Callable[[str], None] = print) -> None:
    """Start a server, run once to catch up, and then run on schedule until stopped. Raise if the last run failed."""
    if not (schedule := config.schedule):
        raise DataError(
            f"{config.path.name} has no schedule. Add one, such as schedule: {{cron: '0 6 5 * *', timezone: Asia/Shanghai}}."
        )
    (workspace := Workspace()).settle()
    with servers.prefect(workspace, ui=True) as ready:
        from prefect import get_client
        from prefect.client.schemas.filters import FlowRunFilter
        from prefect.client.schemas.sorting import FlowRunSort
        from prefect.runner import Runner
        from prefect.schedules import Cron
        from prefect.types.entrypoint import EntrypointType

        from phreatic.pipeline.flow import retrain

        try:
            cron = Cron(schedule.cron, timezone=schedule.timezone)
        except ValueError as error:
            raise DataError(f"{config.path.name}: schedule: {error}") from None
        url = ready()
        # Overlap is prevented by a file lock, which a kill releases at once; a deployment's limit stays held for minutes.
        runner = Runner(config.name, limit=2, query_seconds=3, prefetch_seconds=1, webserver=False)
        parameters = {"config": str(config.path), "workspace": str(workspace.root), "wait": False}
        deployment: Any = runner.add_flow(
            retrain, config.name, schedule=cron, parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH
        )
        with get_client(sync_client=True) as client:
            client.create_flow_run_from_deployment(deployment)
            announce(f"Retraining {config.name} now, and then on '{schedule.cron}' ({schedule.timezone}). Runs: {url}")
            with suppress(KeyboardInterrupt, SystemExit):
                asyncio.run(runner.start())
            ended = {"deployment_id": {"any_": [deployment]}, "state": {"name": {"any_": ["Completed", "Failed"]}}}
            last = client.read_flow_runs(
                flow_run_filter=FlowRunFilter.model_validate(ended), sort=FlowRunSort.START_TIME_DESC, limit=1
            )
        if last and last[0].state and last[0].state.is_failed():
            raise DataError(f"The last scheduled run failed. {last[0].state.message}")
