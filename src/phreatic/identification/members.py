"""The classifiers that can be blended. Each is fitted to plain arrays and predicts from them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from phreatic.compute import cores
from phreatic.compute.lanes import kernel
from phreatic.identification import elman
from phreatic.identification.recipes import Recipe

State = dict[str, Any]


class Member(NamedTuple):
    """`fit(recipe, inputs, y, folds, seed)` gives a state and held-out outputs; `outputs(state, inputs)` uses it."""

    fit: Callable[[Recipe, np.ndarray, np.ndarray, np.ndarray, int], tuple[State, np.ndarray]]
    outputs: Callable[[State, np.ndarray], np.ndarray]


def with_ones(inputs: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.vstack([inputs.T, np.ones(len(inputs))]))


def elman_outputs(w: np.ndarray, hidden: int, outputs: int, training: str, inputs: np.ndarray) -> np.ndarray:
    """Return one network's outputs: logistic if it was trained on squared errors, softmax if on cross-entropy."""
    z = elman.logits(w, int(hidden), outputs, with_ones(inputs))
    return expit(z) if training == "marquardt" else softmax(z, axis=1)


def _fit_elman(*problem: Any) -> tuple[State, np.ndarray]:
    from phreatic.identification import search  # Only fitting pays for importing Lightning.

    return search.fit(*problem)


def _elman(state: State, inputs: np.ndarray) -> np.ndarray:
    shape = state["hidden"], state["outputs"], state["training"]
    return np.mean([elman_outputs(w, *shape, inputs) for w in state["weights"]], axis=0)


def _cross_validated(fit: Callable[..., State], outputs: Callable[[State, np.ndarray], np.ndarray]) -> Member:
    def fit_all(_: Recipe, inputs: np.ndarray, y: np.ndarray, folds: np.ndarray, seed: int) -> tuple[State, np.ndarray]:
        sources = int(y.max()) + 1
        held = np.full((len(y), sources), np.nan)
        for fold in range(folds[1].max() + 1):
            rows = folds[1] == fold
            held[rows] = outputs(fit(inputs[~rows], y[~rows], sources, seed, False), inputs[rows])
        return fit(inputs, y, sources, seed, True), held

    return Member(fit_all, outputs)


def _fit_trees(inputs: np.ndarray, y: np.ndarray, sources: int, seed: int, final: bool) -> State:
    from sklearn.ensemble import ExtraTreesClassifier

    jobs = cores.share() if len(y) > 500 else 1
    forest = ExtraTreesClassifier(400 if final else 100, random_state=seed, n_jobs=jobs).fit(inputs, y)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    nodes = [
        np.column_stack([t.children_left, t.children_right, t.feature, forest.classes_[t.value[:, 0].argmax(1)]])
        for t in trees
    ]
    return {
        "nodes": np.concatenate(nodes).astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "roots": np.cumsum([0] + [tree.node_count for tree in trees[:-1]]),
        "sources": sources,
    }


@kernel
def _vote(nodes: np.ndarray, thresholds: np.ndarray, roots: np.ndarray, inputs: np.ndarray, votes: np.ndarray) -> None:
    for root in roots:
        for n in range(len(inputs)):
            at = root
            while nodes[at, 0] >= 0:
                at = root + nodes[at, np.intp(inputs[n, nodes[at, 2]] > thresholds[at])]
            votes[n, nodes[at, 3]] += 1 / len(roots)


def _trees(state: State, inputs: np.ndarray) -> np.ndarray:
    """Walk the trees here, because scikit-learn's can only be saved by pickling."""
    votes, inputs = np.zeros((len(inputs), state["sources"])), np.ascontiguousarray(inputs, np.float32)
    forest = state["nodes"], state["thresholds"], state["roots"]
    cores.each(lambda n: _vote(*forest, inputs[n : n + 1024], votes[n : n + 1024]), range(0, len(inputs), 1024))
    return votes


def _fit_discriminant(inputs: np.ndarray, y: np.ndarray, sources: int, *_: object) -> State:
    from sklearn.covariance import oas

    counts = np.bincount(y, minlength=sources)
    means = np.eye(sources)[y].T @ inputs / counts.clip(1)[:, None]
    covariance = oas(inputs - means[y], assume_centered=True)[0] + 1e-4 * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(covariance, means.T)
    return {"slopes": slopes, "offsets": np.log(counts + 1e-9) - (means * slopes.T).sum(1) / 2}


def _discriminant(state: State, inputs: np.ndarray) -> np.ndarray:
    return softmax(inputs @ state["slopes"] + state["offsets"], axis=1)


MEMBERS = {
    "elman": Member(_fit_elman, _elman),
    "extra_trees": _cross_validated(_fit_trees, _trees),
    "discriminant": _cross_validated(_fit_discriminant, _discriminant),
}
