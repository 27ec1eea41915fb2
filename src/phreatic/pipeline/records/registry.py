"""Registered versions and the champion among them."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.problems.study import Study
from phreatic.pipeline.records.store import Store
from phreatic.tables.errors import DataError, listed

CHAMPION = "champion"
_PENDING = "pending"
T = TypeVar("T")


class NoChampion(DataError):
    """Nothing has been trained yet."""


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
        raise NoChampion(
            f"{self.problem.name} has no champion in {self.store.workspace.root}. "
            f"Run `phreatic run {self.problem.config.path.name}` first, or change to the folder where you ran it."
        )

    def versions(self) -> list[ModelVersion]:
        """Return every version, oldest first."""
        found: list[ModelVersion] = []
        token = None
        while self._aliases() is not None:
            found += (
                page := self.store.client.search_model_versions(f"name = '{self.problem.name}'", 1000, page_token=token)
            )
            if not (token := page.token):
                break
        return sorted(found, key=lambda version: int(version.version))

    def version(self, number: int | str) -> ModelVersion:
        versions = {int(version.version): version for version in self.versions()}
        if int(number) not in versions:
            raise DataError(
                f"{self.problem.name} has no version {number}; it has {listed(reversed(versions)) or 'none'}."
            )
        return versions[int(number)]

    def register(self, run: str, fingerprint: str, reason: str) -> ModelVersion:
        """Add a version, pending until it is settled."""
        client, tags = self.store.client, {"fingerprint": fingerprint, "reason": reason, "decision": _PENDING}
        if self._aliases() is None:
            client.create_registered_model(self.problem.name)
        return client.create_model_version(
            self.problem.name, f"{client.get_run(run).info.artifact_uri}/model", run, tags
        )

    def _tag(self, version: ModelVersion, key: str, value: object) -> None:
        self.store.client.set_model_version_tag(self.problem.name, str(version.version), key, str(value))

    def settle(self, version: ModelVersion, promote: bool) -> None:
        self.crown(version, "promoted") if promote else self._tag(version, "decision", "not promoted")

    def drop_pending(self) -> None:
        """Remove the versions of a run that failed or was killed before it had settled them."""
        champion = self.champion()
        for version in self.versions():
            if version.tags.get("decision") == _PENDING:
                if champion and version.version == champion.version:
                    self._tag(version, "decision", "promoted")
                else:
                    self.store.client.delete_model_version(self.problem.name, str(version.version))

    def crown(self, version: ModelVersion, decision: str) -> None:
        if (champion := self.champion()) and champion.version != version.version:
            self._tag(version, "replaced", champion.version)
        self.store.client.set_registered_model_alias(self.problem.name, CHAMPION, version.version)
        self._tag(version, "decision", decision)

    def roll_back(self) -> ModelVersion:
        """Give the alias back to the version that the champion replaced."""
        champion = self.required_champion()
        if "replaced" not in champion.tags:
            raise DataError(
                f"{self.problem.name} version {champion.version} replaced no other. Promote a version instead."
            )
        before = self.version(champion.tags["replaced"])
        self.store.client.set_registered_model_alias(self.problem.name, CHAMPION, before.version)
        self._tag(champion, "decision", "rolled back")
        return before

    def artifact(self, version: ModelVersion, path: str, read: Callable[[Path], T]) -> T:
        """Read a file or folder that was stored with a version."""
        place = urlparse(self.store.client.get_run(str(version.run_id)).info.artifact_uri)
        if place.scheme == "file":  # MLflow would copy it; read in place, a champion answers even on a full disk.
            return read(Path(url2pathname(place.path), path))
        with tempfile.TemporaryDirectory(dir=self.store.workspace.private) as scratch:
            return read(Path(self.store.client.download_artifacts(str(version.run_id), path, scratch)))

    def model(self, version: ModelVersion) -> Any:
        return self.artifact(version, "model/artifacts/model.zip", self.problem.load)

    def study(self, version: ModelVersion) -> Study:
        tables = self.artifact(version, "tables", lambda folder: {f.stem: pd.read_parquet(f) for f in folder.iterdir()})
        return Study(self.model(version), self.artifact(version, "tested.zip", self.problem.load), tables)
