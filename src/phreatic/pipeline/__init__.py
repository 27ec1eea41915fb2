"""Flows, tracking, the registry and local servers: the only importers of Prefect and MLflow."""

import os

# Prefect and MLflow start their analytics on import, so this must come first.
OFFLINE = dict(  # noqa: C408
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK="true",
    MLFLOW_DISABLE_AGENT_HINT="1",
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
    MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
)
os.environ.update(OFFLINE)
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
for _name in "NO_PROXY", "no_proxy":
    _others = os.environ.get(_name) or os.environ.get(_name.swapcase())
    os.environ[_name] = ",".join(dict.fromkeys([*filter(None, (_others or "").split(",")), "127.0.0.1", "localhost"]))
