"""The champion's forecast."""

from typing import Any

import pandas as pd

from phreatic.pipeline.config import Config
from phreatic.pipeline.problems.levels import Levels
from phreatic.pipeline.serving.champion import Champion


class Forecasts(Champion[Levels]):
    def __init__(self, config: Config) -> None:
        super().__init__(Levels(config))
        self._read: tuple[object, Any] = None, None
        self._issued: tuple[object, pd.DataFrame] = None, None

    def _latest(self) -> tuple[object, Any]:
        """Return a stamp of the config's files and their contents, which are read again only when they change."""
        stamp = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in self.problem.files() if path.exists()]
        if stamp != self._read[0]:
            raw = self.problem.read()
            self._read = stamp, (self.problem.on_steps(raw.table), self.problem.planned(), raw.wells["datum"])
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
        self._archive(number, history, table, what_if)
        table = table.assign(datum=table["well"].map(datum))
        if not what_if:
            self._issued = (number, stamp), table
        return number, table
