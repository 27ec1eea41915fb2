"""What a hydrogeologist should know about the reference samples before trusting a verdict."""

from itertools import combinations

import numpy as np
import pandas as pd

from phreatic.identification.inputs import sample_names
from phreatic.tables.errors import listed
from phreatic.tables.ions import BALANCE_LIMIT, charge_balance

LEAST_SAMPLES = 5


def inseparable(held: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark the pairs of sources that held-out probabilities tell apart less than 70% of the time."""
    count = held.shape[1]
    pairs, sizes = np.zeros((count, count), bool), np.bincount(y)
    for a, b in combinations(np.flatnonzero(sizes >= LEAST_SAMPLES), 2):
        prefers = held[:, a] / sizes[a] > held[:, b] / sizes[b]
        pairs[a, b] = pairs[b, a] = (prefers[y == a].mean() + (~prefers[y == b]).mean()) / 2 < 0.7
    return pairs


def notes(table: pd.DataFrame, y: np.ndarray, sources: np.ndarray, held: np.ndarray, chemical: bool) -> list[str]:
    """Name scarce sources, inseparable pairs, and samples that look mislabelled or are out of balance."""
    said, names = [], sample_names(table)
    for source, size in zip(sources, np.bincount(y), strict=True):
        if size < LEAST_SAMPLES:
            said.append(
                f"{source} has too few samples ({size}, where {LEAST_SAMPLES} are needed) to ever be identified."
            )
    for a, b in np.argwhere(np.triu(inseparable(held, y))):
        said.append(f"The chemistry cannot reliably tell {sources[a]} from {sources[b]}.")
    odd = np.flatnonzero(
        (held[np.arange(len(y)), y] < 0.1) & (held.max(1) > 0.8) & (np.bincount(y)[y] >= LEAST_SAMPLES)
    )
    if len(odd):
        cases = (f"{names[n]} ({sources[y[n]]}, but like {sources[held[n].argmax()]})" for n in odd)
        said.append(f"These references look mislabelled: {listed(cases, 10)}.")
    balance = charge_balance(table) if chemical else np.zeros(len(y))
    if len(off := np.flatnonzero(np.abs(balance) > BALANCE_LIMIT)):
        cases = (f"{names[n]} ({balance[n]:+.0f}%)" for n in off)
        said.append(f"These references are out of charge balance: {listed(cases, 10)}.")
    return said
