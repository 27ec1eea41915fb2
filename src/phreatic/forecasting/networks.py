"""The three ways in which an LSTM is shown a well. `training` fits any of them."""

from typing import TYPE_CHECKING

import numpy as np

from phreatic.forecasting import kernel
from phreatic.forecasting.member import Member
from phreatic.forecasting.record import Record, after

if TYPE_CHECKING:
    from torch import Tensor

_CHUNK = 4_000_000  # input values built at a time


def _stacked(*parts: np.ndarray) -> np.ndarray:
    """Join parts [windows, steps or 1, inputs] as the kernel reads them: [1, steps, inputs, windows]."""
    x = np.empty((parts[0].shape[1], sum(part.shape[2] for part in parts), len(parts[0])), np.float32)
    first = 0
    for part in parts:
        x[:, first : first + part.shape[2]] = part.transpose(1, 2, 0)
        first += part.shape[2]
    return x[None]


class Network(Member):
    """An LSTM shared by all wells. A window is a well's row, an origin, and the drivers that follow it."""

    label = "LSTM search"
    searched = True
    noise = 0.1  # added to the drivers in training
    decay = 0.2
    lookback = {"month": 24, "week": 52, "day": 120}

    def leads(self, record: Record) -> int:
        """Return how many steps one window forecasts."""
        return self.horizon

    def columns(self, record: Record) -> np.ndarray:
        """Return the drivers that are read. Minor weather series cost more in overfitting than they bring."""
        return record.having("rain", "evaporation", "temperature", "river", "other")

    def drivers(self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray) -> list[np.ndarray]:
        """Return the drivers before and after the origins, the season and the well's traits."""
        back, columns = self.lookback[record.calendar.step], self.columns(record)
        steps = after(origins - back, back + future.shape[1])
        drivers = np.concatenate([record.drivers[rows[:, None], steps[:, :back]], future], axis=1)
        return [drivers[..., columns], record.season(steps), record.traits[rows, None]]

    def inputs(self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def anchor(self, record: Record, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return the level from which the outputs count."""
        return np.zeros(len(rows))

    def penalty(self, errors: "Tensor") -> "Tensor":
        """Return the loss of errors [members, leads, windows]."""
        return errors * errors

    def start(self, record: Record, units: int, inputs: int, random: np.random.Generator) -> np.ndarray:
        """Return initial weights, with the gates' biases spread over the time scales that a window holds."""
        weights = random.uniform(-1, 1, kernel.size(units, inputs)) / np.sqrt(units)
        memory = random.uniform(0.2, np.log(self.lookback[record.calendar.step]), units)
        biases = weights[(units + inputs) * 4 * units :]
        biases[:units], biases[units : 2 * units] = -memory / 2, memory
        return weights

    def fit(self, record: Record, unseen: np.ndarray) -> None:
        from phreatic.forecasting import training  # Only fitting pays for importing Lightning.

        self.state = training.fit(self, record, unseen)

    def run(self, x: np.ndarray, leads: int, version: int) -> np.ndarray:
        """Return the mean output [windows, leads] of one version's networks."""
        versions = self.state["versions"]
        weights = self.state["weights"][versions == np.unique(versions)[version]]
        return kernel.forward(weights, np.full(len(weights), self.state["units"]), x, leads).mean(0, dtype=float).T

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        shape = futures.shape[:-1]
        rows, at, _ = np.indices(shape[:3]).reshape(3, -1)
        starts, futures = origins[rows, at], futures.reshape(len(rows), *futures.shape[3:])
        size = max(16, _CHUNK // 32 // (self.lookback[record.calendar.step] + shape[3]))
        parts = [slice(first, first + size) for first in range(0, len(rows), size)]
        return np.concatenate([self.ahead(record, rows[p], starts[p], futures[p], version) for p in parts]).reshape(
            shape
        )

    def ahead(
        self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray, version: int
    ) -> np.ndarray:
        outputs = self.run(self.inputs(record, rows, origins, future), future.shape[1], version)
        return outputs + self.anchor(record, rows, origins)[:, None]


class Lstm(Network):
    """All leads at once. The level enters and leaves relative to the last reading, and is masked after the origin."""

    def credit(self, record: Record) -> float:
        # On one short record, validation in blocks flatters a network: it has to interpolate, not extrapolate.
        amount = record.well_years * record.calendar.year**0.5
        return amount / (amount + 100)

    def anchor(self, record: Record, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        return record.last_level[rows, origins]

    def inputs(self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray) -> np.ndarray:
        back, last = self.lookback[record.calendar.step], self.anchor(record, rows, origins)[:, None]
        level = np.full((len(rows), back + future.shape[1], 1), np.nan)
        level[:, : back + 1, 0] = record.level[rows[:, None], after(origins - back - 1, back + 1)] - last
        drivers = self.drivers(record, rows, origins, future)
        return _stacked(*drivers, np.nan_to_num(level), ~np.isnan(level), last[..., None])

    def penalty(self, errors: "Tensor") -> "Tensor":
        # Early leads have smaller errors and would otherwise be neglected.
        boost = np.clip(2 * np.arange(1, errors.shape[1] + 1) / errors.shape[1], 1 / 6, 1)[:, None] ** -0.5
        return ((errors * errors.new_tensor(2 * boost)) ** 2 + 1).sqrt()  # pseudo-Huber


class FreeLstm(Network):
    """The level from drivers alone: a warm-up, and then an output at every step."""

    label = "LSTM, free-running"
    searched = False
    noise = 0.05
    decay = 0.1
    lookback = {"month": 35, "week": 104, "day": 365}

    def leads(self, record: Record) -> int:
        return round(record.calendar.year)

    def inputs(self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray) -> np.ndarray:
        return _stacked(*self.drivers(record, rows, origins, future))

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        """Simulate the record's own drivers, in windows as long as those it was trained on."""
        leads, steps = self.leads(record), futures.shape[3]
        starts = origins + np.arange(0, steps, leads)
        windows = record.drivers_after(starts, leads)
        return super().forecast(record, starts, windows, version).reshape(len(origins), 1, 1, -1)[..., :steps]


class WindowLstm(Network):
    """Yan et al. (2020): twelve steps of level and drivers give the next level; further leads feed that back."""

    noise = decay = 0.0
    lookback = dict.fromkeys(("month", "week", "day"), 12)

    def leads(self, record: Record) -> int:
        return 1

    def columns(self, record: Record) -> np.ndarray:
        return np.arange(len(record.names))

    def inputs(self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray) -> np.ndarray:
        window = rows[:, None], after(origins - 12, 12)
        return _stacked(record.drivers[window][..., self.columns(record)], record.filled_level[window][..., None])

    def start(self, record: Record, units: int, inputs: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-1, 1, kernel.size(units, inputs)) / np.sqrt(units)

    def ahead(
        self, record: Record, rows: np.ndarray, origins: np.ndarray, future: np.ndarray, version: int
    ) -> np.ndarray:
        coming = _stacked(future[..., self.columns(record)], np.zeros((*future.shape[:2], 1)))
        x = np.concatenate([self.inputs(record, rows, origins, future), coming], axis=1)
        for lead in range(future.shape[1]):
            x[0, 12 + lead, -1] = self.run(x[:, lead : lead + 12], 1, version)[:, 0]
        return x[0, 12:, -1].T.astype(float)


class UnivariateLstm(WindowLstm):
    """The paper's rival that reads the level alone."""

    label = "Univariate LSTM search"

    def columns(self, record: Record) -> np.ndarray:
        return np.arange(0)
