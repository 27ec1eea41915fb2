"""Registered versions and the champion among them."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from phreatic.pipeline.store import Store
from phreatic.pipeline.study import Problem, Study
from phreatic.tables.errors import DataError

CHAMPION = "champion"
T = TypeVar("T")


@dataclass
class Registry:
    """One problem's registered model."""

    store: Store
    problem: Problem

    def _aliases(self) -> dict[str, Any] | None:
        try:
            return self.store.client.get_registered_model(self.problem.name).aliases
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def champion(self) -> ModelVersion | None:
        number = (self._aliases() or {}).get(CHAMPION)
        return self.store.client.get_model_version(self.problem.name, number) if number else None

    def required_champion(self) -> ModelVersion:
        if champion := self.champion():
            return champion
        raise DataError(
            f"{self.problem.name} has no champion in {self.store.workspace.root}. "
            f"Run `phreatic run {self.problem.config.path.name}` first, or change to the folder where you ran it."
        )

    def register(self, run: str, tags: dict[str, str]) -> ModelVersion:
        client = self.store.client
        if self._aliases() is None:
            client.create_registered_model(self.problem.name)
        return client.create_model_version(
            self.problem.name, f"{client.get_run(run).info.artifact_uri}/model", run, tags
        )

    def crown(self, version: ModelVersion) -> None:
        self.store.client.set_registered_model_alias(self.problem.name, CHAMPION, version.version)

    def artifact(self, version: ModelVersion, path: str, read: Callable[[Path], T]) -> T:
        """Read a file or folder that was stored with a version."""
        with tempfile.TemporaryDirectory(dir=self.store.workspace.private) as scratch:
            return read(Path(self.store.client.download_artifacts(str(version.run_id), path, scratch)))

    def model(self, version: ModelVersion) -> Any:
        return self.artifact(version, "model/artifacts/model.zip", self.problem.load)

    def study(self, version: ModelVersion) -> Study:
        tables = self.artifact(version, "tables", lambda folder: {f.stem: pd.read_parquet(f) for f in folder.iterdir()})
        return Study(self.model(version), self.artifact(version, "tested.zip", self.problem.load), tables)
