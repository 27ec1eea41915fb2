"""Training a population of Elman networks under Lightning, by either method."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from phreatic.compute import cores, marquardt
from phreatic.compute.population import STRIDE, Descent, Population
from phreatic.identification import elman
from phreatic.identification.recipes import Recipe

_BATCH = 128


@dataclass
class Networks:
    """Networks to train, a row each."""

    weights: np.ndarray  # initial, padded to the largest
    hidden: np.ndarray
    rows: np.ndarray  # [networks, samples]: which samples each learns from
    decay: np.ndarray  # precision of a normal prior on the weights; Adam only
    live: np.ndarray  # like `weights`: zero holds a weight at zero; Adam only

    def take(self, which: np.ndarray) -> "Networks":
        return Networks(*(part[which] for part in vars(self).values()))


class Marquardt(Population):
    """Levenberg-Marquardt with a damping for each network. One that has ended, or failed, leaves the batch."""

    def __init__(
        self, networks: Networks, x: np.ndarray, y: np.ndarray, outputs: int, epochs: int, goal: float
    ) -> None:
        super().__init__(-(-epochs // STRIDE), "")
        self.weights: np.ndarray = networks.weights.astype(float)
        self.goal = goal
        whole = np.ascontiguousarray(x), y
        self.problems: list[Any] = [
            (int(hidden), outputs, *(whole if rows.all() else (np.ascontiguousarray(x[:, rows]), y[rows])))
            for hidden, rows in zip(networks.hidden, networks.rows, strict=True)
        ]
        count = len(self.weights)
        self.damping, self.errors = np.full(count, 1e-3), np.full(count, np.inf)
        self.states, self.curves = np.full(count, marquardt.RUNNING), np.full((count, epochs), np.nan)

    def advance(self, step: int) -> None:
        def one(m: int) -> None:
            data = hidden, outputs, x, _ = self.problems[m]
            w, curve = self.weights[m, : elman.size(len(x) - 1, hidden, outputs)], self.curves[m, step * STRIDE :]
            result = elman.epochs(w, data, self.damping[m], self.goal, curve[:STRIDE])
            self.damping[m], self.errors[m], self.states[m] = result

        cores.each(one, np.flatnonzero(self.states == marquardt.RUNNING).tolist())
        self.done = not (self.states == marquardt.RUNNING).any()


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, weights: torch.Tensor, hidden: np.ndarray, problem: tuple, shares: np.ndarray
    ) -> torch.Tensor:
        w = weights.detach().numpy().astype(float)
        losses, gradients = np.zeros(len(w)), np.zeros(w.shape)
        size = max(4, 1024 // shares.shape[1])

        def some(first: int) -> None:
            part = slice(first, first + size)
            elman.cross_entropy(w[part], hidden[part], *problem, shares[part], losses[part], gradients[part])

        cores.each(some, range(0, len(w), size))
        context.gradients = torch.from_numpy(gradients).float()
        return torch.from_numpy(losses).float()

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return context.gradients * gradients[0][:, None], None, None, None


def _descend(
    networks: Networks, x: np.ndarray, y: np.ndarray, outputs: int, steps: int, seed: int
) -> tuple[np.ndarray, ...]:
    random, counts = np.random.default_rng(seed), networks.rows.sum(1)
    shares, decay = networks.rows / counts[:, None], torch.tensor(networks.decay / counts / 2).float()

    def loss(weights: torch.Tensor, _: int) -> torch.Tensor:
        batch = random.choice(len(y), _BATCH, replace=False) if len(y) > _BATCH else np.arange(len(y))
        problem = outputs, x.take(batch, axis=1), y[batch]
        weights = weights * live
        fit = _CrossEntropy.apply(weights, networks.hidden, problem, shares.take(batch, axis=1) * (len(y) / len(batch)))
        return fit + decay * weights.square().sum(1)

    descent = Descent(networks.weights, loss, steps, np.full(len(counts), 0.04), anneal=True)
    live = torch.zeros_like(descent.weights)
    live[:, : descent.size] = torch.from_numpy(networks.live)
    weights = descent.fitted() * networks.live
    return weights.astype(float), descent.losses.T, np.where(np.isfinite(weights).all(1), 0, marquardt.FAILED)


def train(
    networks: Networks, x: np.ndarray, y: np.ndarray, outputs: int, recipe: Recipe, seed: int, epochs: int | None = None
) -> tuple[np.ndarray, ...]:
    """Return the trained weights, each epoch's loss (NaN after the last) and how each network ended."""
    steps = epochs or recipe.epochs or int(np.clip(len(y) / 2, 100, 800))

    def work(group: np.ndarray) -> tuple[np.ndarray, ...]:
        if recipe.training == "adam":
            return _descend(networks.take(group), x, y, outputs, steps, seed)
        population = Marquardt(networks.take(group), x, y, outputs, steps, recipe.goal)
        population.run()
        return population.weights, population.curves, population.states

    # On a small table, sending the networks to a cluster would take longer than training them.
    return cores.in_groups(work, len(networks.hidden)) if len(y) >= 100 else work(np.arange(len(networks.hidden)))
