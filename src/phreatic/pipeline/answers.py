"""The champions' answers to new data, for the commands and the HTTP server alike. Nothing here trains."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from phreatic.pipeline import archive
from phreatic.pipeline.config import Config
from phreatic.pipeline.problems import problem
from phreatic.pipeline.registry import Registry
from phreatic.pipeline.store import Store
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.ions import IONS
from phreatic.tables.levels import read_drivers
from phreatic.tables.sheet import expanded


@contextmanager
def _even_if_unwritten(what: str) -> Iterator[None]:
    """A full disk must not withhold an answer that a mine is waiting for."""
    try:
        yield
    except OSError as error:
        logging.getLogger(__name__).warning("This answer was not %s: %s", what, error)


class Champion:
    """Whichever version is the champion at the moment of asking."""

    def __init__(self, config: Config, section: str) -> None:
        self.workspace, self.problem = Workspace(), problem(config, section)
        self.registry = Registry(Store(self.workspace), self.problem)
        self._loaded: tuple[int, Any] = 0, None

    def current(self) -> tuple[int, Any]:
        """Return the version's number and its model."""
        version = self.registry.required_champion()
        if int(version.version) != self._loaded[0]:
            self._loaded = int(version.version), self.registry.model(version)
        return self._loaded


class Forecasts(Champion):
    def __init__(self, config: Config) -> None:
        super().__init__(config, "forecast")
        self._read: tuple[object, Any] = None, None
        self._issued: tuple[object, pd.DataFrame] = None, None

    def _latest(self) -> tuple[object, Any]:
        """Return a stamp of the config's files and their contents, which are read again only when they change."""
        options, folder = self.problem.options, self.problem.config.path.parent
        paths = [path for path, _ in expanded(options.data + [options.future] * bool(options.future), folder, {})]
        stamp = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.exists()]
        if stamp != self._read[0]:
            raw = self.problem.read()
            planned = read_drivers(folder / options.future) if options.future else None
            self._read = stamp, (self.problem.on_steps(raw.table), planned, raw.wells["datum"])
        return self._read

    def forecast(
        self, history: pd.DataFrame | None = None, future: pd.DataFrame | None = None
    ) -> tuple[int, pd.DataFrame]:
        """Return the version and its forecast; by default from the config's latest data."""
        (number, model), what_if = self.current(), history is not None or future is not None
        stamp, datum = None, pd.Series(dtype=str)
        if history is None:
            stamp, (history, planned, datum) = self._latest()
            future = planned if future is None else future
        if not what_if and self._issued[0] == (number, stamp):
            return number, self._issued[1]
        table = model.predict(history, future)
        with _even_if_unwritten("archived"):
            archive.keep(self.workspace, self.problem, number, history, table, what_if)
        table = table.assign(datum=table["well"].map(datum))
        if not what_if:
            self._issued = (number, stamp), table
        return number, table


class Verdicts(Champion):
    def __init__(self, config: Config) -> None:
        super().__init__(config, "identify")

    def identify(self, samples: pd.DataFrame) -> tuple[int, pd.DataFrame, pd.DataFrame]:
        """Return the version, its verdicts with each source's fraction, and the fractions' ranges."""
        number, model = self.current()
        verdicts = model.identify(samples)
        ranges = model.mixing_ranges(samples.reindex(columns=samples.columns.union(IONS)).dropna(subset=IONS))
        fractions = pd.DataFrame(
            ranges["fraction"].to_numpy().reshape(-1, len(model.classes_)), ranges.index.unique(), model.classes_
        )
        table = verdicts.join(fractions[verdicts["verdict"][fractions.index] != "unknown"].add_prefix("fraction_"))
        analyses = samples.reindex(columns=model.inputs_.columns).astype(float)
        with _even_if_unwritten("archived"):
            archive.keep(self.workspace, self.problem, number, analyses, table.astype({"sample": str}).join(analyses))
        return number, table, ranges

    def report(self, path: Path) -> tuple[pd.DataFrame, Path | None]:
        """Return the verdicts on a file of samples, and the page that was written about them."""
        from phreatic.pipeline.publish import write_page
        from phreatic.reporting.sources import verdict_page

        samples, config = self.problem.read_new(path), self.problem.config
        number, verdicts, ranges = self.identify(samples)
        model = self._loaded[1]
        context = verdict_page(self.problem.references(model), samples, verdicts, ranges)
        context |= {"file": path.name, "model": f"{self.problem.name} version {number}", "notes": model.notes_}
        page = self.workspace.reports / f"{config.name}-verdicts-{path.stem}.html"
        with _even_if_unwritten("written as a page"):
            return verdicts, write_page(page, "verdicts.html", config, **context)
        return verdicts, None
