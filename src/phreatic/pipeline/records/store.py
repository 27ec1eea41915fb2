"""Opening the MLflow store: the workspace's own, or the one that MLFLOW_TRACKING_URI names."""

import os
import sqlite3
from contextlib import closing

from mlflow import MlflowClient

from phreatic.pipeline.workspace import Workspace, sqlite
from phreatic.tables.files import replacing

_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


class Store:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.database = workspace, workspace.store / "mlflow.db"
        self.own = not os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = sqlite(self.database) if self.own else os.environ["MLFLOW_TRACKING_URI"]
        self.registry = os.environ.get("MLFLOW_REGISTRY_URI") or self.uri
        self.artifacts = (workspace.store / "artifacts").as_uri()
        with workspace.lock("store"):
            if self.own:
                os.environ.pop("MLFLOW_ENABLE_WORKSPACES", None)  # That is for a team's server.
                self._follow_move() if self.database.exists() else self._create()
            self.client = MlflowClient(self.uri, self.registry)

    def _create(self) -> None:
        """Build the database aside, so that a kill cannot leave half a schema."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with replacing(self.database) as partial:
            SqlAlchemyStore(sqlite(partial), self.artifacts).engine.dispose()

    def _follow_move(self) -> None:
        """MLflow stores absolute paths. If the workspace was moved or copied, point them at this one."""
        with closing(sqlite3.connect(self.database, timeout=60)) as database, database:
            (default,) = database.execute(
                "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
            ).fetchone()
            if (old := default.removesuffix("/0")) == self.artifacts or not old.endswith("/mlruns/artifacts"):
                return
            for table, columns in _LOCATIONS.items():
                for column in columns:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": self.artifacts},
                    )

    def experiment(self, name: str) -> str:
        """Return an experiment's id, creating or restoring it if need be."""
        if found := self.client.get_experiment_by_name(name):
            if found.lifecycle_stage == "deleted":
                self.client.restore_experiment(found.experiment_id)
            return found.experiment_id
        location = self.artifacts if self.uri.startswith("sqlite") else None
        return self.client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
