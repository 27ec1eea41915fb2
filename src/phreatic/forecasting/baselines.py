"""The plain models that every score is set beside."""

import warnings

import numpy as np

from phreatic.forecasting.member import Member
from phreatic.forecasting.record import Record, after, mean_of


class LastValue(Member):
    """The level stays where it was last read."""

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        return np.broadcast_to(record.at(record.last_level, origins)[..., None, None], futures.shape[:-1])


class MonthlyMean(Member):
    """The level is that calendar month's mean."""

    def fit(self, record: Record, unseen: np.ndarray) -> None:
        months = record.calendar.month(record.start + np.arange(record.steps))
        level = np.where(unseen, np.nan, record.level)
        self.state = {"means": np.stack([mean_of(level[..., months == month], 2, 0.0) for month in range(12)], -1)}

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        months = record.calendar.month(record.start + after(origins, futures.shape[3]))
        means = self.state["means"][version][record.wells[:, None, None], months]
        return np.broadcast_to(means[:, :, None], futures.shape[:-1])


class Linear(Member):
    """Each well's ridge regression on two past levels, three steps of drivers and the season, run recursively."""

    def fit(self, record: Record, unseen: np.ndarray) -> None:
        coefficients = np.zeros((*unseen.shape[:2], 5 + 3 * len(record.names)))
        for row, (level, last, drivers) in enumerate(zip(record.level, record.last_level, record.drivers, strict=True)):
            t = np.flatnonzero(~np.isnan(level))[1:]
            inputs = np.column_stack(
                [last[t - 1], last[t - 2], record.season(t), np.ones(len(t)), *(drivers[t - lag] for lag in range(3))]
            )
            # A change across a gap is not one step's change: it counts for less, and as its share.
            gap = t - record.last_read[row, t - 1]
            change = (level[t] - last[t - 1]) / gap
            for version, hidden in enumerate(unseen[:, row, t]):
                weighted = inputs.T * (~hidden / gap)
                matrix = weighted @ inputs + np.eye(inputs.shape[1])
                coefficients[version, row] = np.linalg.solve(matrix, weighted @ change)
        coefficients[..., 0] += 1
        self.state = {"coefficients": coefficients}

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        b, leads = self.state["coefficients"][version, record.wells], futures.shape[3]
        past = record.at(record.drivers, after(origins - 2, 2))[:, :, None]
        drivers = np.concatenate([np.broadcast_to(past, (*futures.shape[:3], *past.shape[3:])), futures], axis=3)
        level = np.einsum("wohs,ws->woh", record.season(after(origins, leads)), b[:, 2:4])[:, :, None]
        level = level + b[:, 4, None, None, None]
        for lag, slopes in enumerate(np.split(b[:, 5:], 3, axis=1)):
            level = level + np.einsum("wokhd,wd->wokh", drivers[:, :, :, 2 - lag : 2 - lag + leads], slopes)
        latest, earlier = (record.at(record.last_level, origins - lag)[..., None] for lag in (0, 1))
        for lead in range(leads):
            following = level[..., lead] + b[:, 0, None, None] * latest + b[:, 1, None, None] * earlier
            level[..., lead] = following.clip(-20, 20)  # A fitted root just above one must not run away.
            latest, earlier = level[..., lead], latest
        return level


class FeedForward(Member):
    """The paper's BP network: the level from the same step's drivers alone. It is scored, and never saved."""

    def fit(self, record: Record, unseen: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        rows = np.flatnonzero(~np.isnan(record.level) & ~unseen[-1])
        rows = np.random.default_rng(self.seed).permutation(rows)[:5000]
        network = MLPRegressor(hidden_layer_sizes=(12,), activation="tanh", max_iter=500, random_state=self.seed)
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
        inputs = record.drivers.reshape(-1, len(record.names))
        self.network = network.fit(inputs[rows], record.level.ravel()[rows])

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        return self.network.predict(futures.reshape(-1, futures.shape[-1])).reshape(futures.shape[:-1])
