"""Searching and training any `Network`: a grid by its validation folds is one population, the refit another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from phreatic.compute import cores, grid
from phreatic.compute.population import Descent
from phreatic.forecasting import kernel
from phreatic.forecasting.autograd import lstm
from phreatic.forecasting.networks import Network
from phreatic.forecasting.record import Record, after, spin_up

_MOST_VALIDATION_VALUES = 200_000  # windows by steps


@dataclass
class _Course:
    """One kind of network on one record."""

    network: Network
    record: Record
    unseen: np.ndarray

    def __post_init__(self) -> None:
        self.leads, recipe = self.network.leads(self.record), self.network.recipe
        self.length = self.leads + self.network.lookback[self.record.calendar.step]
        self.steps = recipe.epochs or int(np.clip(0.6 * self.record.well_years, 150, 3000))
        self.batch = recipe.batch and (recipe.batch if self.length < 150 else max(16, recipe.batch // 4))
        self.decay = self.network.decay * (10 if self.network.searched and len(self.record.level) == 1 else 1)

    def windows(self, wanted: np.ndarray) -> np.ndarray:
        """Return the rows and origins [2, windows] whose leads hold a reading marked in `wanted`."""
        count = np.cumsum(wanted & np.isfinite(self.record.level), axis=1)
        ahead = count[:, (np.arange(self.record.steps) + self.leads).clip(max=self.record.steps - 1)] - count
        first = np.isfinite(self.record.level).argmax(1)[:, None]
        earliest = first + (min(11, self.length - 2) if self.network.searched else -1)
        return np.array(
            np.nonzero(
                (ahead > 0) & (np.arange(self.record.steps) >= np.maximum(earliest, spin_up(self.record.calendar) - 1))
            )
        )

    def examples(self, rows: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return inputs, targets [leads, windows], and what each version must not see [versions, leads, windows]."""
        record, steps = self.record, after(origins, self.leads)
        x = self.network.inputs(record, rows, origins, np.nan_to_num(record.at(record.drivers, steps, rows)))
        target = record.at(record.level, steps, rows) - self.network.anchor(record, rows, origins)[:, None]
        return x, target.T, self.unseen[:, rows, steps.T.clip(max=record.steps - 1)]

    def train(self, members: pd.DataFrame, label: str, warm: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Train a network a row (units, learning_rate, version, start) and return weights and loss curves.

        The first rows go on from the `warm` weights, and the others start at random.
        """
        windows = self.windows(~self.unseen.min(0))
        inputs = self.examples(*windows[:, :1])[0].shape[2]
        weights = np.zeros((len(members), kernel.size(members["units"].max(), inputs)))
        for row, (units, start) in enumerate(zip(members["units"], members["start"], strict=True)):
            random = np.random.default_rng([self.network.seed, units, start])
            weights[row, : kernel.size(units, inputs)] = self.network.start(self.record, units, inputs, random)
        if warm is not None:
            weights[: len(warm)] = warm[: len(weights), : weights.shape[1]]

        def work(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            units, rates, versions = (members[name].to_numpy()[group] for name in ("units", "learning_rate", "version"))
            random = np.random.default_rng([self.network.seed, warm is None])
            noisy = len(self.network.columns(self.record))

            def draw() -> list[torch.Tensor]:
                x, target, hidden = self.examples(
                    *(windows[:, random.integers(windows.shape[1], size=self.batch)] if self.batch else windows)
                )
                if self.network.noise:
                    x[:, :, :noisy] += self.network.noise * random.standard_normal(x[:, :, :noisy].shape, np.float32)
                counts = ~hidden & np.isfinite(target)
                shares = counts / counts.sum((1, 2), keepdims=True).clip(1)
                return [torch.from_numpy(a.astype(np.float32)) for a in (x, np.nan_to_num(target), shares[versions])]

            whole = None if self.batch else draw()

            def loss(w: torch.Tensor, _: int) -> torch.Tensor:
                x, target, shares = whole or draw()
                return (self.network.penalty(lstm(w, units, x, self.leads) - target) * shares).sum((1, 2))

            descent = Descent(weights[group], loss, self.steps, rates, self.decay, bool(self.batch), label)
            return descent.fitted(), descent.losses.T

        return cores.in_groups(work, len(members))

    def squared_errors(self, members: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
        """Return each network's mean squared error (m2) on the readings that it did not see."""
        windows = self.windows(self.unseen.max(0))
        windows = windows[:, :: 1 + windows.shape[1] * self.length // _MOST_VALIDATION_VALUES]
        x, target, hidden = self.examples(*windows)
        counts = (hidden & np.isfinite(target))[members["version"]]
        errors = kernel.forward(weights, members["units"].to_numpy(), x, self.leads) - target
        squares = (errors * self.record.scaling.spread[windows[0], 0]) ** 2
        return np.where(counts, squares, 0).sum((1, 2)) / counts.sum((1, 2)).clip(1)


def fit(network: Network, record: Record, unseen: np.ndarray) -> dict[str, Any]:
    """Choose units and learning rate on the validation versions, then train the last version with them."""
    course, recipe, folds = _Course(network, record, unseen), network.recipe, max(len(unseen) - 1, 1)
    tried: dict[str, Any] = {}

    def score(points: pd.DataFrame) -> np.ndarray:
        members = points.reset_index(names="trial").merge(pd.DataFrame({"version": range(folds)}), how="cross")
        members["start"] = members["version"]
        weights, losses = course.train(members, network.label)
        tried.update(members=members, weights=weights, losses=losses.reshape(len(points), folds, -1).mean(1))
        return np.sqrt(course.squared_errors(members, weights).reshape(-1, folds).mean(1))

    space: dict[str, Any] = {"units": recipe.units, "learning_rate": recipe.learning_rates}
    trials = grid.search(space if network.searched else {"units": [24], "learning_rate": [0.01]}, score, "val_rmse")
    trials.insert(2, "epochs", course.steps)
    chosen = (tried["members"]["trial"] == trials["chosen"].idxmax()).to_numpy()
    members, weights = tried["members"][chosen], tried["weights"][chosen]
    units, versions = int(members["units"].iloc[0]), members["version"].to_numpy()
    if len(unseen) > 1:
        final = members.iloc[[0] * recipe.members].assign(version=folds, start=folds + np.arange(recipe.members))
        # The refit goes on from the best networks of its size, which have each seen two thirds of its readings.
        alike = trials[(trials["units"] == units) & (trials["state"] == "complete")].sort_values("val_rmse").index
        warm = tried["weights"].reshape(len(trials), folds, -1)[alike].reshape(len(alike) * folds, -1)
        refitted = course.train(final, f"{network.label}: refit", warm)[0]
        refitted = refitted[np.isfinite(refitted).all(1)]
        weights = np.concatenate([weights[:, : refitted.shape[1]], refitted])
        versions = np.append(versions, [folds] * len(refitted)).astype(int)
    # Curves are kept as means over at most a hundred stretches.
    curves = np.stack([part.mean(1) for part in np.array_split(tried["losses"], min(100, course.steps), axis=1)], 1)
    return {"weights": weights, "units": units, "versions": versions, "trials": trials, "curves": curves}
