"""Futures for when the drivers are not known: past years' weather, and recent pumping carried forward."""

from dataclasses import dataclass

import numpy as np

from phreatic.forecasting.record import Record, after, fold_into, mean_of, spin_up
from phreatic.tables.panel import Panel

MOST_YEARS = 24


@dataclass(frozen=True)
class Weather:
    """The training years' drivers [wells, steps, drivers], as z-scores, and the whole years that each well has."""

    start: int
    drivers: np.ndarray
    end: np.ndarray
    years: np.ndarray

    @classmethod
    def fit(cls, panel: Panel, record: Record) -> "Weather":
        weather = np.setdiff1d(np.arange(len(panel.names)), record.having("pumping"))
        known = ~np.isnan(panel.drivers[..., weather]).all(-1)
        end = record.steps - known[:, ::-1].argmax(1)
        years = ((end - spin_up(record.calendar) - known.argmax(1) + 0.5) / record.calendar.year).astype(int)
        years = years.clip(1, MOST_YEARS if len(weather) else 1)
        first = max(int((end - years * record.calendar.year).min()) - 1, 0)
        return cls(record.start + first, record.drivers[:, first:].astype(np.float32), end - first, years)

    def futures(self, record: Record, origins: np.ndarray, horizon: int, most: int = MOST_YEARS) -> np.ndarray:
        """Return drivers [wells, origins, past years, leads, drivers]."""
        wells, calendar = record.wells[:, None, None, None], record.calendar
        shifts = np.rint(np.arange(min(self.years.max(), most)) * calendar.year).astype(int)[:, None]
        steps = after(origins, horizon)[:, :, None] + record.start - self.start - shifts
        futures = self.drivers[wells, fold_into(steps, self.end[wells], self.years[wells], calendar).clip(0)].astype(
            float
        )
        pumps = record.having("pumping")
        if len(pumps):
            futures[..., pumps] = _carried(record.keeping(pumps), origins, horizon)[:, :, None]
        return futures


def _carried(record: Record, origins: np.ndarray, horizon: int) -> np.ndarray:
    """Carry pumping forward: the last three years' seasonal pattern at the last year's rate.

    Where the last quarter departs from that by more than a third, the pump was changed, and its new rate is kept.
    """
    calendar, year = record.calendar, round(record.calendar.year)
    centre, spread = (part[:, None, None, 1:] for part in (record.scaling.centre, record.scaling.spread))
    steps = after(origins - 3 * year, 3 * year).clip(0)
    rates = record.at(record.drivers, steps) * spread + centre
    months = calendar.month(record.start + steps)[..., None]
    pattern = np.stack([mean_of(np.where(months == month, rates, np.nan), 2, 0.0) for month in range(12)], axis=2)

    def usual(at: np.ndarray) -> np.ndarray:
        return np.take_along_axis(pattern, calendar.month(record.start + at)[..., None], axis=2)

    def against_usual(count: int) -> np.ndarray:
        expected = usual(steps[..., -count:]).mean(2, keepdims=True)
        return np.divide(
            rates[:, :, -count:].mean(2, keepdims=True), expected, np.ones_like(expected), where=expected > 0
        )

    yearly, lately = against_usual(year), against_usual(year // 4)
    busy = usual(steps[..., -(year // 4) :]).mean(2, keepdims=True) > 0.5 * pattern.mean(2, keepdims=True)
    factor = np.where(busy & (np.abs(lately - yearly) > yearly / 3), lately, yearly)
    return record.scaling.scores(usual(after(origins, horizon)) * factor)
