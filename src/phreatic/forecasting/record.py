"""Gap filling and scaling, learned from training rows and saved with the model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phreatic.tables.panel import Panel
from phreatic.tables.roles import role
from phreatic.tables.steps import Calendar

SPIN_UP_YEARS = 3
_CHUNK = 4_000_000  # values handled at a time


def mean_of(values: np.ndarray, axis: int | tuple[int, ...], otherwise: np.ndarray | float = np.nan) -> np.ndarray:
    """Return the mean of what is not NaN, or `otherwise` where nothing is."""
    count = (~np.isnan(values)).sum(axis)
    return np.where(count > 0, np.nansum(values, axis) / np.maximum(count, 1), otherwise)


def fold_into(steps: np.ndarray, end: np.ndarray | int, years: np.ndarray | int, calendar: Calendar) -> np.ndarray:
    """Move steps by whole years into the `years` that end just before `end`, so that they keep their season."""
    back = np.ceil((steps - end + 0.5) / (years * calendar.year)) * years * calendar.year
    return np.minimum(np.rint(steps - back), end - 1).astype(int)


@dataclass(frozen=True)
class Scaling:
    """Each well's mean, standard deviation and calendar-month means, for the level and then each driver."""

    centre: np.ndarray  # [wells, 1 + drivers]
    spread: np.ndarray  # the same; zero where a column never varied
    normals: np.ndarray  # [wells, 12, 1 + drivers]

    @classmethod
    def fit(cls, panel: Panel, train: np.ndarray) -> "Scaling":
        """Learn from the rows marked in `train` [wells, steps]."""
        values = np.where(train[..., None], np.concatenate([panel.level[..., None], panel.drivers], -1), np.nan)
        centre = mean_of(values, 1, 0.0)
        spread = np.sqrt(mean_of((values - centre[:, None]) ** 2, 1, 0.0))
        months = panel.calendar.month(panel.numbers)
        normals = np.stack([mean_of(values[:, months == month], 1, centre) for month in range(12)], axis=1)
        return cls(centre, np.where(spread > 1e-9 * np.abs(centre), spread, 0), normals)

    def take(self, wells: np.ndarray | slice, columns: np.ndarray | slice = slice(None)) -> "Scaling":
        return Scaling(*(array[wells][..., columns] for array in (self.centre, self.spread, self.normals)))

    def scores(self, values: np.ndarray, columns: int | slice = slice(1, None)) -> np.ndarray:
        """Return z-scores for drivers [wells, ..., drivers], or for another choice of columns."""
        centre, spread = self.centre[:, columns], self.spread[:, columns]
        shape = (len(centre), *[1] * (values.ndim - centre.ndim), *centre.shape[1:])
        return (values - centre.reshape(shape)) / np.where(spread > 0, spread, np.inf).reshape(shape)

    def metres(self, level: np.ndarray) -> np.ndarray:
        """Undo the scaling of levels [wells, ...]."""
        return (level.T * self.spread[:, 0] + self.centre[:, 0]).T


@dataclass(frozen=True)
class Record:
    """What the models read: levels with their gaps, and filled drivers, both as z-scores, after a spin-up."""

    calendar: Calendar
    start: int
    wells: np.ndarray  # each row's position among the wells that were fitted
    names: list[str]
    scaling: Scaling
    level: np.ndarray
    drivers: np.ndarray
    traits: np.ndarray  # [wells, any]: fixed numbers that tell the wells apart

    @classmethod
    def of(cls, panel: Panel, scaling: Scaling, wells: np.ndarray) -> "Record":
        """Fill and scale a panel. Its first years' drivers are repeated before it, to fill the stores."""
        calendar, steps, scaling = panel.calendar, panel.level.shape[1], scaling.take(wells)
        before = np.arange(-spin_up(calendar), 0)
        if years := min(int(steps / calendar.year), SPIN_UP_YEARS):
            earlier = panel.drivers[:, fold_into(before, round(years * calendar.year), years, calendar).clip(0)]
        else:
            earlier = np.full((len(wells), len(before), len(panel.names)), np.nan)
        drivers = np.concatenate([earlier, panel.drivers], axis=1)
        start = panel.start - len(before)
        normals = scaling.normals[:, calendar.month(start + np.arange(drivers.shape[1])), 1:]
        level = np.pad(scaling.scores(panel.level, 0), [(0, 0), (len(before), 0)], constant_values=np.nan)
        filled = scaling.scores(np.where(np.isnan(drivers), normals, drivers))
        return cls(calendar, start, wells, panel.names, scaling, level, filled, np.zeros((len(wells), 0)))

    @property
    def steps(self) -> int:
        return self.level.shape[1]

    @property
    def well_years(self) -> float:
        """The years from first to last reading, summed over the wells."""
        return float((self.last_read[:, -1] - np.isfinite(self.level).argmax(1)).sum() / self.calendar.year)

    def having(self, *roles: str) -> np.ndarray:
        """Return the positions of the drivers with any of these roles."""
        return np.array([index for index, name in enumerate(self.names) if role(name) in roles], int)

    def season(self, steps: np.ndarray) -> np.ndarray:
        first = steps.min(initial=0)
        return self.calendar.season(self.start + np.arange(first, steps.max(initial=0) + 1))[steps - first]

    def normal_level(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the calendar-month mean level."""
        return self.scaling.scores(self.scaling.normals[..., 0], 0)[rows, self.calendar.month(self.start + steps)]

    @cached_property
    def filled_level(self) -> np.ndarray:
        """Levels with calendar-month means in the gaps: for inputs, never for scoring."""
        normal = self.normal_level(np.arange(len(self.level))[:, None], np.arange(self.steps))
        return np.where(np.isnan(self.level), normal, self.level)

    @cached_property
    def last_read(self) -> np.ndarray:
        """For each step, the latest step with a reading; zero before the first."""
        return np.maximum.accumulate(np.where(np.isnan(self.level), 0, np.arange(self.steps)), axis=1)

    @cached_property
    def last_level(self) -> np.ndarray:
        return np.nan_to_num(np.take_along_axis(self.level, self.last_read, axis=1))

    def at(self, values: np.ndarray, steps: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Look up values [wells, steps] at steps [wells or rows, ...], with NaN past the end."""
        rows = np.arange(len(values)) if rows is None else rows
        found = values[rows.reshape(-1, *[1] * (steps.ndim - 1)), steps.clip(max=self.steps - 1)]
        found[steps >= self.steps] = np.nan
        return found

    def drivers_after(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Return the drivers that did follow each origin, as a single future; past the end, their means."""
        return np.nan_to_num(self.at(self.drivers, after(origins, horizon)))[:, :, None]

    def take(self, rows: np.ndarray | slice) -> "Record":
        parts = {name: getattr(self, name)[rows] for name in ("wells", "level", "drivers", "traits")}
        return replace(self, scaling=self.scaling.take(rows), **parts)

    def keeping(self, columns: np.ndarray) -> "Record":
        """Keep only some drivers."""
        scaling = self.scaling.take(slice(None), np.append(0, columns + 1))
        return replace(
            self, names=[self.names[k] for k in columns], scaling=scaling, drivers=self.drivers[..., columns]
        )

    def unread(self) -> "Record":
        """Forget the levels."""
        return replace(self, level=np.full_like(self.level, np.nan))

    def whole(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the origins and futures of one forecast that covers everything after the spin-up."""
        first = spin_up(self.calendar)
        return np.full((len(self.level), 1), first - 1), self.drivers[:, None, None, first:]


def in_chunks(record: Record, values_a_well: int) -> list[slice]:
    """Split the wells so that memory stays bounded."""
    size = max(1, _CHUNK // max(values_a_well, 1))
    return [slice(first, first + size) for first in range(0, len(record.wells), size)]


def spin_up(calendar: Calendar) -> int:
    return round(SPIN_UP_YEARS * calendar.year)


def after(origins: np.ndarray, horizon: int) -> np.ndarray:
    """Return the steps that follow each origin, on a new last axis."""
    return origins[..., None] + np.arange(1, horizon + 1)
