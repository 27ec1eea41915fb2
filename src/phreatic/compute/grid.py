"""Optuna holds a grid and the record of its trials; the whole grid is tried as one batch."""

import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
import pandas as pd

from phreatic.tables.errors import DataError


def search(space: Mapping[str, Sequence[Any]], score: Callable[[pd.DataFrame], np.ndarray], name: str) -> pd.DataFrame:
    """Score every point of a grid at once, and return a row a trial: its settings, score, state, and whether chosen.

    The lowest score wins. A trial whose score is not finite is recorded as failed.
    """
    chatter = logging.getLogger("optuna.storages._in_memory")
    chatter.addFilter(_not_a_greeting)
    # GridSampler raises on the last tell of a batch, so the points are queued instead.
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    distributions: dict[str, Any] = {k: optuna.distributions.CategoricalDistribution(v) for k, v in space.items()}
    for point in itertools.product(*space.values()):
        study.enqueue_trial(dict(zip(space, point, strict=True)))
    trials = [study.ask(distributions) for _ in study.trials]
    table = pd.DataFrame([trial.params for trial in trials])
    scores = score(table)
    if not np.isfinite(scores).any():
        raise DataError("Every network of the search diverged. Look for extreme values, or lower the learning rates.")
    for trial, value in zip(trials, scores, strict=True):
        if np.isfinite(value):
            study.tell(trial, float(value))
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
    table[name] = [np.nan if trial.value is None else trial.value for trial in study.trials]
    table["state"] = [trial.state.name.lower() for trial in study.trials]
    table["chosen"] = table.index == study.best_trial.number
    return table


def _not_a_greeting(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO
