"""Finding the Elman ensemble: a grid for the hidden size, then the GA, then training to the end."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from phreatic.compute import grid, marquardt
from phreatic.identification import elman, genetic
from phreatic.identification.members import elman_outputs, with_ones
from phreatic.identification.recipes import Recipe
from phreatic.identification.training import Networks, train

_WEIGHT_BITS, _DECAY_BITS, _START_BITS = 5, 3, 8
_DECAYS = 0.03, 4.0


@dataclass
class Search:
    """One recipe on one table of scaled inputs."""

    recipe: Recipe
    inputs: np.ndarray
    y: np.ndarray
    seed: int

    def __post_init__(self) -> None:
        self.x, self.outputs, self.width = with_ones(self.inputs), int(self.y.max()) + 1, self.inputs.shape[1]
        self.random = np.random.default_rng(self.seed)

    def size(self, hidden: int) -> int:
        return elman.size(self.width, hidden, self.outputs)

    def genomes(self, count: int, hidden: int, plain: bool = False) -> np.ndarray:
        """Return random genomes. Plain ones use every input and a middling decay, and differ only in their start."""
        if self.recipe.genes == "weights":
            return self.random.random((count, self.size(hidden) * _WEIGHT_BITS)) < 0.5
        genomes = self.random.random((count, self.width + _DECAY_BITS + _START_BITS)) < 0.5
        genomes[:, : self.width] = self.random.random((count, self.width)) < (1 if plain else 0.8)
        if plain:
            genomes[:, self.width : self.width + _DECAY_BITS] = True, False, False
        return genomes

    def _network(self, genome: np.ndarray, hidden: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the initial weights, which of them are live, and the decay that a genome stands for."""
        live = np.ones(self.size(hidden))
        if self.recipe.genes == "weights":
            return 2 * genetic.decode(genome.reshape(-1, _WEIGHT_BITS)) - 1, live, 0.0
        used, decay, start = np.split(genome, [self.width, -_START_BITS])
        live[: hidden * (self.width + 1)] = np.tile(np.append(used | ~used.any(), True), hidden)
        weights = np.random.default_rng([self.seed, *start.tolist()]).normal(0, 0.3, len(live))
        return weights, live, _DECAYS[0] * (_DECAYS[1] / _DECAYS[0]) ** float(genetic.decode(decay))

    def train(self, genomes: Any, hidden: Any, rows: np.ndarray, epochs: int | None = None) -> tuple[np.ndarray, ...]:
        """Train every genome on every choice of `rows` [choices, samples]; results are [genomes, choices, ...]."""
        hidden = np.broadcast_to(hidden, len(genomes))
        weights, live = np.zeros((2, len(genomes), self.size(hidden.max())))
        decay = np.zeros(len(genomes))
        for m, (genome, units) in enumerate(zip(genomes, hidden, strict=True)):
            weights[m, : self.size(units)], live[m, : self.size(units)], decay[m] = self._network(genome, units)
        each = np.arange(len(genomes)).repeat(len(rows))
        networks = Networks(weights[each], hidden[each], np.tile(rows, (len(genomes), 1)), decay[each], live[each])
        results = train(networks, self.x, self.y, self.outputs, self.recipe, self.seed, epochs)
        return tuple(result.reshape(len(genomes), len(rows), *result.shape[1:]) for result in results)

    def held_out(self, genomes: Any, hidden: Any, folds: np.ndarray) -> np.ndarray:
        """Return each genome's outputs [genomes, samples, sources] for samples that it was trained without."""
        weights = self.train(genomes, hidden, folds != np.arange(folds.max() + 1)[:, None])[0]
        outputs = np.full((len(genomes), len(self.y), self.outputs), np.nan)
        for (m, fold), units in np.ndenumerate(np.broadcast_to(hidden, weights.shape[1::-1]).T):
            rows = folds == fold
            outputs[m, rows] = elman_outputs(
                weights[m, fold], units, self.outputs, self.recipe.training, self.inputs[rows]
            )
        return outputs

    def _mse(self, outputs: np.ndarray) -> np.ndarray:
        return np.nanmean((outputs - np.eye(self.outputs)[self.y]) ** 2, axis=(-2, -1))

    def sizes(self, folds: np.ndarray) -> pd.DataFrame:
        """Try each hidden size from three random starts."""
        root = round(np.sqrt(self.width + self.outputs))

        def score(points: pd.DataFrame) -> np.ndarray:
            hidden = points["hidden"].to_numpy().repeat(3)
            genomes = [self.genomes(1, units, plain=True)[0] for units in hidden]
            return np.sqrt(self._mse(self.held_out(genomes, hidden, folds)).reshape(-1, 3).mean(1))

        return grid.search({"hidden": self.recipe.hidden or range(root + 1, root + 11)}, score, "val_rmse")

    def evolve(self, hidden: int, folds: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        """Run the GA, and return its last generation and its history."""
        recipe, count = self.recipe, len(self.y) * self.outputs

        def cost(genomes: np.ndarray) -> np.ndarray:
            if recipe.genes == "settings":
                return count * self._mse(self.held_out(genomes, hidden, folds))
            curves = self.train(genomes, hidden, np.ones((1, len(self.y)), bool), recipe.fitness_epochs)[1]
            return count * np.fmin.reduce(curves[:, 0], axis=1)

        first = self.genomes(recipe.population, hidden)
        first[: recipe.population // 4] = self.genomes(recipe.population // 4, hidden, plain=True)
        return genetic.Evolution(cost, first, recipe, count * recipe.goal, self.random).evolved()

    def finish(self, genomes: np.ndarray, hidden: int) -> dict[str, Any]:
        """Train to the end on every sample."""
        weights, curves, states = (part[:, 0] for part in self.train(genomes, hidden, np.ones((1, len(self.y)), bool)))
        sound = states != marquardt.FAILED
        curve = curves[sound].mean(0)
        state = {"weights": weights[sound], "hidden": hidden, "outputs": self.outputs, "training": self.recipe.training}
        return state | {"curve": curve[np.isfinite(curve)], "ending": marquardt.ENDINGS[states[0]]}


def fit(
    recipe: Recipe, inputs: np.ndarray, y: np.ndarray, folds: np.ndarray, seed: int
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the ensemble's state and its held-out probabilities.

    The first split in `folds` chooses and the second measures, so that luck on one split does not pass for skill.
    Beside the ensemble, the state keeps the same networks from random starts, as the paper's comparison.
    """
    search = Search(recipe, inputs, y, seed)
    trials = search.sizes(folds[0])
    hidden = int(trials["hidden"][trials["chosen"].idxmax()])
    genomes, generations = search.evolve(hidden, folds[0])
    best = genomes[np.sort(np.unique(genomes, axis=0, return_index=True)[1])[: recipe.members]]
    plain = search.finish(search.genomes(recipe.members, hidden, plain=True), hidden)
    state = search.finish(best, hidden) | {"trials": trials, "generations": generations, "plain": plain}
    return state, search.held_out(best, hidden, folds[1]).mean(0)
