"""Members blended by their errors on readings that they did not see."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phreatic.forecasting import baselines, networks
from phreatic.forecasting.aquifer import Aquifer, FreeAquifer
from phreatic.forecasting.bands import Bands
from phreatic.forecasting.member import Member
from phreatic.forecasting.record import Record, after, mean_of, spin_up

MEMBERS: dict[str, type[Member]] = {
    "aquifer": Aquifer,
    "free_aquifer": FreeAquifer,
    "lstm": networks.Lstm,
    "free_lstm": networks.FreeLstm,
    "window_lstm": networks.WindowLstm,
    "univariate_lstm": networks.UnivariateLstm,
    "linear": baselines.Linear,
    "last_value": baselines.LastValue,
    "monthly_mean": baselines.MonthlyMean,
}
# A member with twice the squared error keeps an eighth of its weight. In a simulation it keeps half, because errors
# there last for years, and so are few.
SHARPNESS = 3


def unseen_masks(level: np.ndarray, validation: str, year: float) -> np.ndarray:
    """Return the steps [versions, wells, steps] whose levels each version of a member is fitted without."""
    count = np.cumsum(~np.isnan(level), axis=1)
    if validation == "last_year":
        last = count.argmax(1)[:, None]
        return ((np.arange(level.shape[1]) > last - round(year)) & (2 * count > count[:, -1:]))[None]
    third = (3 * (count - 1) // count[:, -1:]).clip(0)
    return third == np.arange(4)[:, None, None]


@dataclass
class Ensemble:
    """A blend with weights [members, wells, leads] and bands.

    Where an `Aquifer` is a member, the others see the level with pumping's effect taken out, and never pumping
    itself. That effect is put back after them, so the whole blend answers pumping as the aquifer does.
    """

    members: dict[str, Member]
    weights: np.ndarray = None  # type: ignore[assignment]
    bands: Bands = None  # type: ignore[assignment]

    @property
    def aquifer(self) -> Aquifer | None:
        return next((member for member in self.members.values() if isinstance(member, Aquifer)), None)

    def _natural(self, record: Record) -> tuple[Record, np.ndarray]:
        """Return the record that the other members read, and which drivers it keeps."""
        columns = np.arange(len(record.names))
        if not self.aquifer:
            return record, columns
        columns, level = np.setdiff1d(columns, record.having("pumping")), record.level.copy()
        level[:, spin_up(record.calendar) :] -= self.aquifer.pumping_effect(record, *record.whole())[:, 0, 0]
        return replace(record.keeping(columns), level=level, traits=self.aquifer.traits(record)), columns

    def _each(self, record: Record, origins: np.ndarray, futures: np.ndarray, versions: list[int]) -> np.ndarray:
        """Return levels [versions, members, wells, origins, futures, leads]."""
        natural, columns = self._natural(record)
        effect = self.aquifer.pumping_effect(record, origins, futures) if self.aquifer else 0

        def one(member: Member, version: int) -> np.ndarray:
            if member is self.aquifer:
                return member.forecast(record, origins, futures, version)
            return member.forecast(natural, origins, futures[..., columns], version) + effect

        return np.array([[one(member, version) for member in self.members.values()] for version in versions])

    def fit(self, record: Record, unseen: np.ndarray, priors: list[float], horizon: int | None) -> None:
        """Fit the members, then their weights and the bands; without a horizon, for simulation."""
        if self.aquifer:
            self.aquifer.fit(record, unseen)
        natural = self._natural(record)[0]
        for member in self.members.values():
            if not member.state:
                member.fit(natural, unseen)
        folds = unseen[: max(len(unseen) - 1, 1)]
        origins, futures = _validation_origins(record, folds.max(0), horizon) if horizon else record.whole()
        steps = after(origins, futures.shape[3])
        levels = self._each(record if horizon else record.unread(), origins, futures, list(range(len(folds))))
        held = np.array([record.at(fold.astype(float), steps) == 1 for fold in folds])
        levels = np.where(held.any(0), (levels[..., 0, :] * held[:, None]).sum(0), np.nan)
        observed = record.at(record.level, steps)
        if not horizon:  # Every step of a simulation is a case of the same, single lead.
            levels, observed = levels.swapaxes(-1, -2), observed.swapaxes(-1, -2)
        credits = [member.credit(record) for member in self.members.values()]
        self.weights = _weights(levels - observed, np.multiply(priors, credits), SHARPNESS if horizon else 1)
        blend = (levels * self.weights[:, :, None]).sum(0)
        years = _years_read(record, folds.max(0))
        self.bands = Bands.fit(blend, observed, years)

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray) -> np.ndarray:
        """Return the blend's levels, shaped as a member's."""
        weights = self.weights[:, record.wells, None, None]
        if self.aquifer and weights.shape[-1] > 1:
            # Only the aquifer carries its state through a long gap; the others lose their say over half a year.
            gap = (origins - record.at(record.last_read.astype(float), origins)) * record.calendar.days
            keep = np.exp(-((gap / 120) ** 2))[..., None, None]
            weights = np.array(
                [w * keep ** (m is not self.aquifer) for w, m in zip(weights, self.members.values(), strict=True)]
            )
            weights = weights / weights.sum(0)
        return (self._each(record, origins, futures, [-1])[0] * weights).sum(0)

    def state(self) -> dict[str, Any]:
        members = {name: member.state for name, member in self.members.items()}
        return {"members": members, "weights": self.weights, "bands": vars(self.bands)}


def _years_read(record: Record, held: np.ndarray) -> np.ndarray:
    quarters = (np.arange(record.steps) * 4 / record.calendar.year).astype(int)
    return np.array([len(np.unique(quarters[row])) / 4 for row in held & ~np.isnan(record.level)])


def _validation_origins(record: Record, held: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Spread origins over each well's readings that are followed by held-out steps, with the drivers that followed."""
    read = ~np.isnan(record.level)
    usable = [np.flatnonzero(row[:-1] & following[1:]) for row, following in zip(read, held, strict=True)]
    usable = [steps if len(steps) else np.flatnonzero(row)[-2:-1] for steps, row in zip(usable, read, strict=True)]
    count = min(max(map(len, usable)), int(np.clip(200_000 / horizon / len(read), 40, 600)))
    origins = np.array([steps[np.linspace(0, len(steps) - 1, count).round().astype(int)] for steps in usable])
    return origins, record.drivers_after(origins, horizon)


def _weights(errors: np.ndarray, priors: np.ndarray, sharpness: float) -> np.ndarray:
    """Weigh members by errors [members, wells, cases, leads]: partly at this well and lead, partly over all."""
    own = np.log(mean_of(errors**2, 2) + 1e-9)
    own -= own.mean(0)
    well, network = mean_of(own, 2, 0.0)[..., None], mean_of(own, 1, 0.0)[:, None]
    evidence = (np.where(np.isnan(own), well, own) + well + network) / 3
    weights = priors[:, None, None] * np.exp(-sharpness * (evidence - evidence.min(0)))
    return weights / weights.sum(0)
