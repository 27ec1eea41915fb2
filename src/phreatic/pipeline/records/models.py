"""Listing, promoting, rolling back and reproducing registered versions."""

import numpy as np
import pandas as pd

from phreatic.pipeline.config import Config
from phreatic.pipeline.hashes import code_hash
from phreatic.pipeline.problems import problems
from phreatic.pipeline.records.registry import Registry
from phreatic.pipeline.records.store import Store
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.errors import DataError, listed


def registries(config: Config) -> list[Registry]:
    store = Store(Workspace())
    return [Registry(store, problem) for problem in problems(config)]


def named(config: Config, name: str | None) -> Registry:
    found = registries(config)
    matches = [one for one in found if name in (None, one.problem.name, one.problem.network, one.problem.section)]
    if len(matches) != 1:
        raise DataError(f"Name one model: {listed(one.problem.network for one in found)}.")
    return matches[0]


def table(config: Config) -> pd.DataFrame:
    rows = []
    for registry in registries(config):
        champion = registry.champion()
        for version in registry.versions():
            row = {
                "name": version.name,
                "version": int(version.version),
                "champion": champion is not None and version.version == champion.version,
                "created": pd.Timestamp(version.creation_timestamp, unit="ms"),
                "test_rmse": registry.store.client.get_run(str(version.run_id)).data.metrics["test_rmse"],
                "decision": f"{version.tags.get('decision', '')}: {version.tags.get('reason', '')}",
            }
            rows.append(row)
    if not rows:
        raise DataError(
            f"Nothing is registered for {config.name} in {Workspace().root}. Run `phreatic run {config.path.name}` first."
        )
    return pd.DataFrame(rows)


def promote(registry: Registry, number: int) -> str:
    with registry.store.workspace.lock("run"):
        registry.crown(registry.version(number), "promoted by hand")
    return f"{registry.problem.name} version {number} is now the champion."


def rollback(registry: Registry) -> str:
    with registry.store.workspace.lock("run"):
        return f"{registry.problem.name} version {registry.roll_back().version} is the champion again."


def reproduce(registry: Registry, number: int) -> str:
    """Train again from what was stored with a version, and compare the answers."""
    version = registry.version(number)
    problem = type(registry.problem)(registry.artifact(version, "config.yaml", Config.read))
    data = registry.artifact(version, "data.parquet", pd.read_parquet)
    models = registry.model(version), problem.final(data, problem.search(data))
    stored, again = (problem.example(data, model)[1].select_dtypes("float").to_numpy() for model in models)
    if not np.allclose(stored, again, rtol=0, atol=1e-6, equal_nan=True):
        tags = registry.store.client.get_run(str(version.run_id)).data.tags
        cause = (
            "on another kind of processor, or with other libraries"
            if tags["code_hash"] == code_hash()
            else "by other code"
        )
        raise DataError(
            f"The answers differ by up to {np.nanmax(np.abs(stored - again)):.2g}. The version was trained {cause} (phreatic {tags['phreatic']})."
        )
    return f"{registry.problem.name} version {number} is reproduced: trained again, it gives the same answers."
