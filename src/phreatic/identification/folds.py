"""Cross-validation folds that keep each source's share, and each site together."""

import warnings

import numpy as np
import pandas as pd


def assign(y: np.ndarray, sites: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Return each sample's fold, numbered from 0. Samples with no site stand alone."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    groups = np.full(len(y), -1) if sites is None else pd.factorize(sites)[0]
    groups = np.where(groups < 0, len(y) + np.arange(len(y)), groups)
    count = int(min(count, np.bincount(y).max()))
    # Sites that are too few to share out, or all different, cannot or need not be kept together.
    grouped = 2 * count <= len(np.unique(groups)) < len(y)
    splitter = (StratifiedGroupKFold if grouped else StratifiedKFold)(count, shuffle=True, random_state=seed)
    folds = np.empty(len(y), int)
    warnings.filterwarnings("ignore", "The least populated class", module="sklearn")  # We name those sources ourselves.
    for fold, (_, rows) in enumerate(splitter.split(y, y, groups if grouped else None)):
        folds[rows] = fold
    return np.unique(folds, return_inverse=True)[1]
