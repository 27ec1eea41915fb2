"""A binary genetic algorithm: roulette selection, one-point crossover, bit mutation and elitist reinsertion."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from phreatic.compute.population import Population
from phreatic.identification.recipes import Recipe


def decode(bits: np.ndarray) -> np.ndarray:
    """Read the last axis, of up to eight bits, as a binary fraction from 0 to 1."""
    return np.packbits(bits, axis=-1)[..., 0] / (256 - 2 ** (8 - bits.shape[-1]))


class Evolution(Population):
    """Minimises `cost`, which takes a whole generation, with 1 / cost as fitness. A Trainer step is a generation.

    An individual whose cost is not finite has no fitness, and is counted as failed. The search stops once a cost
    reaches `goal`.
    """

    def __init__(
        self,
        cost: Callable[[np.ndarray], np.ndarray],
        genomes: np.ndarray,
        recipe: Recipe,
        goal: float,
        random: np.random.Generator,
    ) -> None:
        super().__init__(recipe.generations, "GA-Elman search")
        self.cost, self.recipe, self.goal, self.random = cost, recipe, goal, random
        self.genomes, self.costs = genomes, np.empty(0)
        self.rows: list[tuple] = []

    def advance(self, step: int) -> None:
        born = self.genomes
        if step:
            count = int(np.clip(int(self.recipe.gap * len(born)), 2, len(born) - 1))  # The best always survives.
            born = _breed(self.genomes, 1 / self.costs, count, self.recipe, self.random)
        kept, new = len(self.genomes) - len(born), self.cost(born)
        costs = np.append(self.costs[:kept], np.where(np.isfinite(new), new, np.inf).clip(1e-300))
        order = np.argsort(costs, kind="stable")
        self.genomes, self.costs = np.concatenate([self.genomes[:kept], born])[order], costs[order]
        self.rows.append((step + 1, 1 / self.costs[0], (1 / costs).mean(), self.costs[0], (~np.isfinite(new)).sum()))
        self.done = bool(self.costs[0] <= self.goal)

    def evolved(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Run, and return the last generation, best first, and a row a generation."""
        self.run()
        return self.genomes, pd.DataFrame(
            self.rows, columns=["generation", "best_fitness", "mean_fitness", "best_error", "failed"]
        )


def _breed(
    genomes: np.ndarray, fitness: np.ndarray, count: int, recipe: Recipe, random: np.random.Generator
) -> np.ndarray:
    shares = (fitness / max(fitness.max(), 1e-300)) ** recipe.pressure + 1e-300
    pairs, length = (count + 1) // 2, genomes.shape[1]
    first, second = genomes[random.choice(len(genomes), (2, pairs), p=shares / shares.sum())]
    cuts = np.where(random.random(pairs) < recipe.crossover, random.integers(1, length, pairs), length)
    head = np.arange(length) < cuts[:, None]
    children = np.concatenate([np.where(head, first, second), np.where(head, second, first)])[:count]
    return children ^ (random.random(children.shape) < recipe.mutation)
