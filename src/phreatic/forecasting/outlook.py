"""A fitted forecaster applied to a history: the paths that its futures give, their band, and what was assumed."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from phreatic.forecasting.ensemble import Ensemble
from phreatic.forecasting.fitted import Fitted
from phreatic.forecasting.record import Record, after, in_chunks
from phreatic.tables import roles
from phreatic.tables.errors import DataError, DataWarning, listed
from phreatic.tables.panel import ONLY_WELL, Panel, checked

_TRAJECTORIES = 1000
BEYOND_EXPERIENCE = 0.4  # the error allowed for in an effect of pumping that the record never saw, as a share of it


@dataclass
class Paths:
    """The blend's levels, as z-scores, after origins [wells, origins] under futures [wells, origins, futures, ...]."""

    model: Fitted
    ensemble: Ensemble
    record: Record
    origins: np.ndarray
    futures: np.ndarray

    @cached_property
    def levels(self) -> np.ndarray:
        parts = in_chunks(self.record, self.futures[0].size * 4 + self.record.drivers[0].size)
        return np.concatenate(
            [self.ensemble.forecast(self.record.take(p), self.origins[p], self.futures[p]) for p in parts]
        )

    @cached_property
    def error(self) -> np.ndarray:
        """The scale of the model's own error [wells, origins, leads], which grows with the age of the last reading."""
        record, model = self.record, self.model
        age = self.origins - np.take_along_axis(record.last_read, self.origins, axis=1)
        ceiling = np.maximum(model.simulations_.bands.size[:, 0], 1.2 * self.ensemble.bands.size[:, -1])
        if self.ensemble is model.simulations_:
            ceiling = np.zeros_like(ceiling)
        leads = after(age, self.futures.shape[3])
        size = self.ensemble.bands.sizes(record.wells, self.levels.mean(2), leads, ceiling, record.calendar.year)
        return np.hypot(size, self.extrapolation)

    @cached_property
    def extrapolation(self) -> np.ndarray:
        """The error to allow for where pumping leaves the range that the record usually saw."""
        record, aquifer = self.record, self.ensemble.aquifer
        pumps = np.isin(np.arange(len(record.names)), record.having("pumping"))
        if not aquifer or not pumps.any():
            return np.zeros((*self.origins.shape, self.futures.shape[3]))
        low, high = np.where(pumps, self.model.experience_[:, record.wells], np.array([-np.inf, np.inf])[:, None, None])
        future = self.futures[:, :, :1]
        usual = future.clip(low[:, None, None, None], high[:, None, None, None])
        if (usual == future).all():
            return np.zeros((*self.origins.shape, self.futures.shape[3]))
        effect = aquifer.forecast(record, self.origins, future) - aquifer.forecast(record, self.origins, usual)
        # A curve departs from its tangent with the square of the distance; here, in spans of the usual range.
        distance = np.abs(future - usual)[:, :, 0][..., pumps] / (high - low)[:, None, None, pumps].clip(1)
        return (
            BEYOND_EXPERIENCE * np.maximum.accumulate(distance.max(-1), axis=-1).clip(max=1) * np.abs(effect[:, :, 0])
        )

    @cached_property
    def _weather(self) -> np.ndarray:
        """Each future's departure from their mean. A few past years understate the next, as in Student's interval."""
        years = self.model.weather_.years[self.record.wells, None, None, None]
        return (self.levels - self.levels.mean(2, keepdims=True)) * np.sqrt((years + 1) / (years - 2).clip(1))

    @cached_property
    def _draws(self) -> np.ndarray:
        count = 2 * (_TRAJECTORIES // 2 // self.levels.shape[2])
        draws = self.ensemble.bands.draw(count * self.levels.shape[2], np.random.default_rng(self.model.seed))
        return draws.reshape(count, self.levels.shape[2], -1)

    def trajectories(self, rows: slice) -> np.ndarray:
        """Return possible levels in metres [wells, origins, about 1,000, leads]: weather years plus persistent errors."""
        weather = self.levels[rows].mean(2, keepdims=True) + self._weather[rows]
        levels = weather[:, :, None] + self.error[rows, :, None, None] * self._draws
        return self.record.scaling.take(rows).metres(levels.reshape(*levels.shape[:2], -1, levels.shape[-1]))

    def band(self, coverage: float | None = None) -> np.ndarray:
        """Return level, lower and upper in metres, as [3, wells, origins, leads]."""
        coverage, level = coverage or self.model.coverage, self.levels.mean(2)
        half = np.hypot(
            self.ensemble.bands.multiple(coverage) * self.error,
            NormalDist().inv_cdf((1 + coverage) / 2) * self._weather.std(2),
        )
        return np.array([self.record.scaling.metres(part) for part in (level, level - half, level + half)])


@dataclass
class Outlook:
    """One issue: a single origin for every well."""

    panel: Panel
    paths: Paths
    notes: list[str]

    @property
    def numbers(self) -> np.ndarray:
        return self.paths.record.start + after(self.paths.origins[0, 0], self.paths.futures.shape[3])

    def take(self, rows: np.ndarray) -> "Outlook":
        """Keep some wells, by position."""
        paths = self.paths
        paths = replace(paths, record=paths.record.take(rows), origins=paths.origins[rows], futures=paths.futures[rows])
        return Outlook(self.panel.take(rows), paths, [self.notes[row] for row in rows])

    def frame(self, **columns: np.ndarray) -> pd.DataFrame:
        """Return well, date and lead beside arrays [wells, leads]."""
        wells, leads = self.panel.wells, len(self.numbers)
        keys = {
            "well": pd.array(wells, "str").repeat(leads),
            "date": np.tile(self.panel.calendar.date(self.numbers), len(wells)),
            "lead": np.tile(np.arange(1, leads + 1), len(wells)),
        }
        return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})

    def table(self) -> pd.DataFrame:
        level, lower, upper = self.paths.band()
        table = self.frame(level=level, lower=lower, upper=upper)
        return table.assign(note=pd.array(self.notes, "str").repeat(len(self.numbers)))


def prepared(model: Fitted, table: pd.DataFrame, what: str, needs: tuple[str, ...]) -> tuple[Panel, Record]:
    """Check a table against what the model was fitted on, and fill and scale it as in training."""
    model.require_fitted()
    table = checked(table, (*needs, *model.drivers_), what)
    if len(model.wells_) == 1 and (table["well"] == ONLY_WELL).all():
        table = table.assign(well=model.wells_[0])
    panel = Panel.of(table, model.calendar_, model.drivers_)
    wells = pd.Index(model.wells_).get_indexer(panel.wells)
    if (wells < 0).all():
        raise DataError(f"{what} holds {listed(panel.wells)}, but the model was fitted on {listed(model.wells_)}.")
    if new := [well for well, at in zip(panel.wells, wells, strict=True) if at < 0 and well not in model.skipped_]:
        warnings.warn(f"Not fitted, so left out: {listed(new)}. Train again to add them.", DataWarning, stacklevel=4)
    panel = panel.take(np.flatnonzero(wells >= 0))
    return panel, Record.of(panel, model.scaling_, wells[wells >= 0])


def given(model: Fitted, wells: list[str], numbers: np.ndarray, future: pd.DataFrame) -> np.ndarray:
    """Return the drivers [wells, leads, drivers] that a table gives for some steps, with NaN for the rest."""
    shared = isinstance(future, pd.DataFrame) and "well" not in future
    future = checked(future, ("date",), "The future table")
    if unknown := [k for k in roles.drivers(future.columns) if k not in model.drivers_ and future[k].notna().any()]:
        raise DataError(
            f"The future table has {listed(unknown)}, but the model's drivers are {listed(model.drivers_, 20)}."
        )
    panel = Panel.of(future, model.calendar_, model.drivers_)
    rows = np.zeros(len(wells), int) if shared else pd.Index(panel.wells).get_indexer(wells)
    steps = pd.Index(panel.numbers).get_indexer(numbers)
    if (rows < 0).all() or (steps < 0).all():
        raise DataError(
            f"The future table covers {listed(panel.wells)} over {panel.calendar.spans(panel.numbers)[0]}, but the forecast "
            f"is for {listed(wells)} over {panel.calendar.spans(numbers)[0]}."
        )
    return np.pad(panel.drivers, [(0, 1), (0, 1), (0, 0)], constant_values=np.nan)[rows][:, steps]


def issue(model: Fitted, history: pd.DataFrame, future: pd.DataFrame | None = None) -> Outlook:
    """Set up the forecast that follows a history."""
    panel, record = prepared(model, history, "The history", ("date", "level"))
    record = _pumping_held(panel, record)
    origins = np.full((len(panel.wells), 1), record.steps - 1)
    numbers = after(panel.numbers[-1], model.horizon)
    futures = model.weather_.futures(record, origins, model.horizon)
    known = np.full((len(panel.wells), model.horizon, len(panel.names)), np.nan)
    if future is not None:
        known = given(model, panel.wells, numbers, future)
        unknown = np.isnan(known)[:, None, None]
        futures = np.where(unknown, futures, record.scaling.scores(known)[:, None, None])[
            :, :, : None if unknown.any() else 1
        ]
    year, brief = round(panel.calendar.year), []
    if len(panel.numbers) < 2 * year:
        brief = ["The history is under two years, so the weather before it is assumed. A longer one is more accurate."]
    notes = [
        " ".join(
            staleness(panel, row)
            + brief
            + _assumed(panel, record, row, known[row], numbers)
            + _gaps(panel, record, row, year)
            + _unlearned(panel, record, row, known[row])
        )
        for row in range(len(panel.wells))
    ]
    if future is not None and (short := np.isnan(known).all(2).any(0)).any() and panel.names:
        dates = listed(panel.calendar.spans(numbers[short]))
        warnings.warn(f"The future table leaves out {dates}; past years stand in.", DataWarning, stacklevel=3)
    return Outlook(panel, Paths(model, model.forecasts_, record, origins, futures), notes)


def _pumping_held(panel: Panel, record: Record) -> Record:
    """Where pumping is reported late, hold its last year's pattern rather than fall back on the long-run mean."""
    drivers, year = record.drivers.copy(), round(record.calendar.year)
    for column in record.having("pumping"):
        for row, missing in enumerate(np.isnan(panel.drivers[:, ::-1, column]).argmin(1)):
            if missing:
                last = record.steps - missing
                drivers[row, last:, column] = np.resize(drivers[row, last - year : last, column], missing)
    return replace(record, drivers=drivers)


def simulate(model: Fitted, drivers: pd.DataFrame) -> pd.DataFrame:
    """Simulate the whole span of a table of drivers."""
    if isinstance(drivers, pd.DataFrame):
        drivers = drivers.drop(columns="level", errors="ignore")
        if "well" not in drivers and hasattr(model, "wells_"):
            drivers = pd.concat(drivers.assign(well=well) for well in model.wells_)
    panel, record = prepared(model, drivers, "The table of drivers", ("date",))
    notes = [
        " ".join(_gaps(panel, record, row, None) + _unlearned(panel, record, row, panel.drivers[row]))
        for row in range(len(panel.wells))
    ]
    if noted := [f"{well}: {note}" for well, note in zip(panel.wells, notes, strict=True) if note]:
        warnings.warn(listed(noted, 3), DataWarning, stacklevel=3)
    return Outlook(panel, Paths(model, model.simulations_, record, *record.whole()), notes).table().drop(columns="lead")


def staleness(panel: Panel, row: int) -> list[str]:
    read = panel.numbers[~np.isnan(panel.level[row])]
    if not len(read):
        return ["Stale: the history has no level."]
    age = (panel.numbers[-1] - read[-1]) * panel.calendar.days
    return [f"Stale: last read {panel.calendar.spans(read[-1:])[0]}."] if age > 30 else []


def _grouped(panel: Panel, record: Record, row: int, missing: np.ndarray, numbers: np.ndarray) -> dict[str, list[str]]:
    """Group the drivers that this well has by the dates, spelled out, at which they are missing [steps, drivers]."""
    groups: dict[str, list[str]] = {}
    for column in np.flatnonzero(missing.any(0) & (record.scaling.spread[row, 1:] > 0)):
        groups.setdefault(listed(panel.calendar.spans(numbers[missing[:, column]]), 3), []).append(panel.names[column])
    return groups


def _assumed(panel: Panel, record: Record, row: int, known: np.ndarray, numbers: np.ndarray) -> list[str]:
    notes = []
    for dates, names in _grouped(panel, record, row, np.isnan(known), numbers).items():
        pumps = [name for name in names if roles.role(name) == "pumping"]
        if weather := [name for name in names if name not in pumps]:
            notes.append(f"Past years' weather stands in for {listed(weather)} over {dates}.")
        if pumps:
            notes.append(f"Recent {listed(pumps)} is carried forward over {dates}.")
    return notes


def _gaps(panel: Panel, record: Record, row: int, last: int | None) -> list[str]:
    recent = slice(-last if last else None, None)
    groups = _grouped(panel, record, row, np.isnan(panel.drivers[row, recent]), panel.numbers[recent])
    return [f"Missing {listed(names)} over {dates} was filled with usual values." for dates, names in groups.items()]


def _unlearned(panel: Panel, record: Record, row: int, drivers: np.ndarray) -> list[str]:
    centre, spread = record.scaling.centre[row, 1:], record.scaling.spread[row, 1:]
    changed = (spread == 0) & (np.abs(drivers - centre) > 1e-6 * (1 + np.abs(centre))).any(0)
    names = [name for name, flag in zip(panel.names, changed, strict=True) if flag]
    return [f"The change in {listed(names)} is ignored: it never varied in training."] if names else []
