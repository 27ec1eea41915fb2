"""A binary genetic algorithm: roulette selection, one-point crossover, bit mutation and elitist reinsertion."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from phreatic.compute import progress
from phreatic.identification.recipes import Recipe


def decode(bits: np.ndarray) -> np.ndarray:
    """Read the last axis as a binary fraction from 0 to 1."""
    values = 2.0 ** np.arange(bits.shape[-1])[::-1]
    return bits @ values / values.sum()


def evolve(
    cost: Callable[[np.ndarray], np.ndarray],
    genomes: np.ndarray,
    recipe: Recipe,
    goal: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Minimise `cost`, which takes a whole generation, with 1 / cost as fitness.

    Returns the last generation, best first, and a row a generation. An individual whose cost is not finite has no
    fitness, and is counted as failed. The search stops once a cost reaches `goal`.
    """
    offspring = int(np.clip(int(recipe.gap * len(genomes)), 2, len(genomes) - 1))  # The best always survives.
    survivors, costs, rows = genomes[:0], np.empty(0), []
    for generation in range(1, recipe.generations + 1):
        new = cost(genomes)
        costs = np.append(costs, np.where(np.isfinite(new), new, np.inf))
        order = np.argsort(costs, kind="stable")
        genomes, costs = np.concatenate([survivors, genomes])[order], costs[order]
        fitness = 1 / costs.clip(1e-300)
        rows.append((generation, fitness[0], fitness.mean(), costs[0], int((~np.isfinite(new)).sum())))
        progress.report("GA-Elman search", recipe.generations if costs[0] <= goal else generation, recipe.generations)
        if costs[0] <= goal or generation == recipe.generations:
            break
        survivors, costs = genomes[:-offspring], costs[:-offspring]
        genomes = _breed(genomes, fitness, offspring, recipe, random)
    return genomes, pd.DataFrame(rows, columns=["generation", "best_fitness", "mean_fitness", "best_error", "failed"])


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
