"""Which waters, pure or blended, could give an analysis.

Each source is a heavy-tailed normal distribution of log concentrations. Ions mix linearly, so a blend's
distribution is found by mixing waters drawn from the sources. A lattice of blends of up to three sources then
gives a posterior for the fractions, and the distance to the nearest of them says whether any fits at all.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import softmax

_FLOOR = 0.05  # meq/L added before the logarithm: below it, analyses are mostly rounding
_NOISE = 0.05  # analytical error, as a share
_TAILS = 8  # degrees of freedom
_BORROWED = 4  # samples' worth of the typical source's spread lent to each source
_MOST_TRIPLES = 1200
LEAST_MIXTURE = 0.3  # the chance of a blend from which one is reported
_UPPER = np.triu_indices(7)


def logs(meq: np.ndarray) -> np.ndarray:
    return np.log(meq + _FLOOR)


def _sources(points: np.ndarray, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each source's mean and covariance, widened for how few samples it has."""
    sizes = np.bincount(y, minlength=count)
    means = np.eye(count)[y].T @ points / sizes.clip(1)[:, None]
    residuals = points - means[y]
    scatter = np.array([residuals[y == k].T @ residuals[y == k] for k in range(count)])
    freedom = (sizes - 1).clip(0)
    variances = np.einsum("kii->ki", scatter) / freedom.clip(1)[:, None] + _NOISE**2
    # A geometric mean, so that one scattered source does not blur all the others.
    typical = np.exp(np.average(np.log(variances), axis=0, weights=(freedom > 1) + 1e-9))
    standard = residuals / np.sqrt(variances[y])
    together = standard.T @ standard / (freedom.sum() + 6)  # Ions rise and fall together, by charge balance alone.
    np.fill_diagonal(together, np.maximum(together.diagonal(), 1))
    covariances = (scatter + _BORROWED * together * np.sqrt(np.outer(typical, typical))) / (freedom + _BORROWED)[
        :, None, None
    ]
    return means, covariances * (1 + 1 / sizes.clip(1))[:, None, None] + _NOISE**2 * np.eye(6)


def _lattice(count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return fractions [blends, sources], the pure sources first, and each one's prior chance."""
    pure, shares = np.eye(count), np.arange(1, 20)[:, None] / 20
    pairs = [shares * a + (1 - shares) * b for a, b in combinations(pure, 2)]
    tenths = np.array([(a, b, 10 - a - b) for a in range(1, 9) for b in range(1, 10 - a)]) / 10
    triples = [tenths @ np.array(three) for three in combinations(pure, 3)]
    groups = [pure, np.concatenate(pairs)]
    if triples:
        groups.append(random.permutation(np.concatenate(triples))[:_MOST_TRIPLES])
    chances = [
        np.full(len(group), chance / len(group)) for group, chance in zip(groups, (0.7, 0.27, 0.03), strict=False)
    ]
    return np.concatenate(groups), np.concatenate(chances)


def _forms(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Write each squared Mahalanobis distance as a dot product with the pairwise products of [point, 1]."""
    shift = np.concatenate([np.broadcast_to(np.eye(6), covariances.shape), -means[..., None]], axis=2)
    full = shift.mT @ np.linalg.solve(covariances, shift)
    return (full * (2 - np.eye(7)))[:, *_UPPER]


def _distances(points: np.ndarray, forms: np.ndarray) -> np.ndarray:
    points = np.column_stack([points, np.ones(len(points))])
    return ((points[:, _UPPER[0]] * points[:, _UPPER[1]]) @ forms.T).clip(0)


@dataclass(frozen=True)
class Waters:
    """The lattice of blends, fitted to reference samples."""

    fractions: np.ndarray
    forms: np.ndarray
    log_weights: np.ndarray  # prior chance and normalising constant
    blend: np.ndarray  # which of them count as a mixture: real shares of sources that can be told apart
    means: np.ndarray  # of the pure sources
    spreads: np.ndarray
    reach: float  # the squared distance past which a water is like none of them

    @classmethod
    def fit(cls, meq: np.ndarray, y: np.ndarray, folds: np.ndarray, seed: int) -> "Waters":
        points, count, random = logs(meq), int(y.max()) + 1, np.random.default_rng(seed)
        means, covariances = _sources(points, y, count)
        fractions, chances = _lattice(count, random)
        noise = random.standard_normal((count, 128, 6))
        noise = np.concatenate([noise, -noise], axis=1)
        drawn = np.exp(means[:, None] + noise @ np.linalg.cholesky(covariances).mT)
        # Each source's draws keep its references' mean, which is what mixes.
        drawn *= (np.array([np.exp(points[y == k]).mean(0) for k in range(count)]) / drawn.mean(1))[:, None]
        mixed = np.log(np.tensordot(fractions[count:], drawn, 1))
        centred = mixed - mixed.mean(1, keepdims=True)
        all_means = np.concatenate([means, mixed.mean(1)])
        all_covariances = np.concatenate(
            [covariances, centred.mT @ centred / mixed.shape[1] + _NOISE**2 / 2 * np.eye(6)]
        )
        forms = _forms(all_means, all_covariances)
        apart = _distances(means, forms[:count])
        distinct = np.maximum(apart, apart.T) > 40
        distinct &= np.minimum(apart, apart.T) > 9
        present = fractions >= 0.2
        blend = np.einsum("ba,ac,bc->b", present, distinct, present) > 0
        held = [
            _distances(points[folds == fold], _forms(*_sources(points[folds != fold], y[folds != fold], count))).min(1)
            for fold in range(folds.max() + 1)
        ]
        reach = float(np.clip(np.quantile(np.concatenate(held), 0.97), 24, 45))
        log_weights = np.log(chances) - np.linalg.slogdet(all_covariances)[1] / 2
        return cls(fractions, forms, log_weights, blend, means, np.sqrt(np.einsum("kii->ki", covariances)), reach)

    def assess(self, meq: np.ndarray) -> dict[str, np.ndarray]:
        """Return fractions with their 90% ranges, the chance of a mixture, and distances as shares of the reach."""
        parts = [self._assess(meq[first : first + 256]) for first in range(0, max(len(meq), 1), 256)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _assess(self, meq: np.ndarray) -> dict[str, np.ndarray]:
        distances, count = _distances(logs(meq), self.forms), len(self.means)
        posterior = softmax(self.log_weights - (_TAILS + 6) / 2 * np.log(_TAILS + distances), axis=1)
        below = (posterior @ self._at_most).reshape(len(meq), count, 21)
        # Fractions are those of the likeliest set of sources: a mean over all sets would smear one aquifer's share
        # over those that resemble it. The ranges keep that doubt.
        sets, mixture = self._sets, posterior @ self.blend
        chances = posterior @ (sets[:, None] == np.arange(sets.max() + 1))
        chances[:, sets[:count]] *= (mixture <= LEAST_MIXTURE)[:, None]
        likeliest = posterior * (sets == chances.argmax(1)[:, None])
        return {
            "fractions": likeliest @ self.fractions / likeliest.sum(1, keepdims=True),
            "lower": (((below < 0.05).sum(2) - 0.5) / 20).clip(0),  # A lattice point stands for half a step each way.
            "upper": (((below < 0.95).sum(2) + 0.5) / 20).clip(max=1),
            "mixture": mixture,
            "to_sources": distances[:, :count] / self.reach,
            "to_blends": distances[:, self.blend].min(1, initial=np.inf) / self.reach,
        }

    @cached_property
    def _sets(self) -> np.ndarray:
        """Number the blends by which sources they hold."""
        return np.unique(self.fractions > 0, axis=0, return_inverse=True)[1]

    @cached_property
    def _at_most(self) -> np.ndarray:
        return (self.fractions[..., None] <= np.arange(21) / 20 + 1e-9).reshape(len(self.fractions), -1).astype(float)
