"""How wrong the blend is when the drivers are known, from its errors on readings that it did not see."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from phreatic.forecasting.record import mean_of

_CHANCES = np.append(np.linspace(0, 0.99, 100), [0.995, 0.999, 0.9999])
_NORMAL = np.array([NormalDist().inv_cdf((1 + chance) / 2) for chance in _CHANCES])


@dataclass(frozen=True)
class Bands:
    """An error is `size` x exp(`tilt` x level) x a standard error, all in z-scores."""

    size: np.ndarray  # [wells, leads]
    tilt: np.ndarray  # [wells]: many wells are harder to forecast when they stand high
    shape: np.ndarray  # quantiles of the standard error's magnitude
    persistence: np.ndarray  # [leads]: correlation of the error with that of the lead before

    @classmethod
    def fit(cls, level: np.ndarray, observed: np.ndarray, years: np.ndarray) -> "Bands":
        """Learn from forecasts and readings [wells, cases, leads] that span so many years at each well."""
        errors = level - observed
        own = np.log(mean_of(errors**2, 1) + 1e-8) / 2
        # A well's own growth with lead is noisy, so it is averaged with the network's.
        curve = np.fmax.accumulate(mean_of(own, 0))
        curve = np.where(np.isnan(curve), np.nanmin(curve), curve)
        pooled = curve + mean_of(own - curve, 1, 0.0)[:, None]
        size = np.maximum.accumulate(np.exp(np.where(np.isnan(own), pooled, 0.7 * own + 0.3 * pooled)), axis=1)
        standard, height = errors / size[:, None], level.clip(-2, 3)
        tilts = np.linspace(-0.6, 0.9, 16)
        spreads = np.array([mean_of((standard * np.exp(-tilt * height)) ** 2, (1, 2), 1.0) for tilt in tilts])
        usual_height = mean_of(np.where(np.isnan(errors), np.nan, height), (1, 2), 0.0)
        surprise = np.log(spreads + 1e-12) / 2 + tilts[:, None] * usual_height
        best = (surprise + tilts[:, None] ** 2 * 4 / years).argmin(0)
        tilt, rescale = tilts[best], np.sqrt(spreads[best, np.arange(len(best))]).clip(1e-3)
        standard = standard * np.exp(-tilt[:, None, None] * height) / rescale[:, None, None]
        trust = years.sum() / (years.sum() + 10)
        shape = trust * np.nanquantile(np.abs(standard), _CHANCES) + (1 - trust) * _NORMAL
        pairs = standard[..., 1:] * standard[..., :-1]
        power = mean_of(standard[..., 1:] ** 2 + standard[..., :-1] ** 2, (0, 1), 2.0) / 2
        persistence = np.append(0, (mean_of(pairs, (0, 1), 0.9) / (power + 1e-12)).clip(0, 0.999))
        # Errors measured over few years understate those to come, and the future drifts away from the past.
        caution = 1.05 * np.sqrt(1 + 1.5 / years)
        return cls(size * (rescale * caution)[:, None], tilt, shape, persistence)

    def sizes(
        self, wells: np.ndarray, level: np.ndarray, leads: np.ndarray, ceiling: np.ndarray, year: float
    ) -> np.ndarray:
        """Return the error's scale for levels [wells, ..., leads] so many steps after the last reading.

        Past the fitted leads it grows, over about a year, towards `ceiling` [wells].
        """
        rows, fitted = wells.reshape(-1, *[1] * (level.ndim - 1)), self.size.shape[1]
        size = self.size[rows, leads.clip(1, fitted) - 1]
        room = (ceiling[rows] ** 2 - size**2).clip(0) * -np.expm1(-(leads - fitted).clip(0) / year)
        return np.sqrt(size**2 + room) * np.exp(self.tilt[rows] * level.clip(-2, 3))

    def multiple(self, coverage: float) -> float:
        """Return the half-width of a band, in scales."""
        return float(np.interp(coverage, _CHANCES, self.shape))

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Return standard errors [count, leads] along whole trajectories."""
        normal = random.standard_normal((count // 2, len(self.persistence)))
        for lead, kept in list(enumerate(self.persistence))[1:]:
            normal[:, lead] = kept * normal[:, lead - 1] + np.sqrt(1 - kept**2) * normal[:, lead]
        errors = np.sign(normal) * np.interp(np.abs(normal), _NORMAL, self.shape)
        return np.concatenate([errors, -errors])
