"""The champions' answers to new data. Nothing here trains, or needs a server."""

from pathlib import Path

import pandas as pd

from phreatic.pipeline.config import Config
from phreatic.pipeline.problems import problem
from phreatic.pipeline.registry import Registry
from phreatic.pipeline.store import Store
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.ions import IONS
from phreatic.tables.levels import read_drivers


def forecast(config: Config, future: Path | None) -> tuple[pd.DataFrame, str]:
    """Return the forecast from the latest data, and the version that made it."""
    registry = Registry(Store(Workspace()), levels := problem(config, "forecast"))
    version, reading = registry.required_champion(), levels.read()
    table = registry.model(version).predict(reading.table, read_drivers(future) if future else None)
    table["datum"] = table["well"].map(reading.wells["datum"])
    return table, f"{levels.name} version {version.version}"


def identify(config: Config, path: Path) -> tuple[pd.DataFrame, Path]:
    """Return the verdicts and fractions for a file of samples, and the page that was written about them."""
    from phreatic.pipeline.publish import write_page
    from phreatic.reporting.sources import verdict_page

    workspace = Workspace()
    registry = Registry(Store(workspace), sources := problem(config, "identify"))
    version = registry.required_champion()
    model, samples = registry.model(version), sources.read_new(path)
    verdicts, ranges = model.identify(samples), model.mixing_ranges(samples.dropna(subset=IONS))
    context = verdict_page(sources.references(model), samples, verdicts, ranges)
    context |= {"file": path.name, "model": f"{sources.name} version {version.version}", "notes": model.notes_}
    report = write_page(
        workspace.reports / f"{config.name}-verdicts-{path.stem}.html", "verdicts.html", config, **context
    )
    fractions = ranges.pivot(columns="source", values="fraction").add_prefix("fraction_")
    return verdicts.join(fractions[verdicts["verdict"][fractions.index] != "unknown"]), report
