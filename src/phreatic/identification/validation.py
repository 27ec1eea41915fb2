"""Scores on samples that nothing was fitted or tuned on: a held-out split, and cross-validation."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

from phreatic.compute import progress
from phreatic.identification import folds
from phreatic.identification.classifier import SourceClassifier
from phreatic.identification.inputs import sample_names
from phreatic.identification.members import MEMBERS
from phreatic.tables.errors import DataError, listed
from phreatic.tables.ions import IONS

OURS = "phreatic"
_SPLITS = {"train": False, "training": False, "训练": False, "test": True, "testing": True, "测试": True}


def usable(samples: pd.DataFrame) -> pd.DataFrame:
    """Return the labelled samples that have every major ion."""
    if "source" not in samples:
        raise DataError("The reference samples have no source column. Add one that names each sample's aquifer.")
    samples = samples.dropna(subset=["source", *IONS])
    counts = samples["source"].value_counts()
    if len(counts) < 2 or counts.iloc[0] < 5 or counts.iloc[1] < 3:
        raise DataError(
            f"There are too few complete reference samples ({listed(f'{n} of {k}' for k, n in counts.items()) or 'none'}). "
            "Give at least two sources with five samples each."
        )
    return samples


def _folds(samples: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    sites = samples["site"].to_numpy() if "site" in samples else None
    return folds.assign(pd.factorize(samples["source"], sort=True)[0], sites, count, seed)


def held_out(samples: pd.DataFrame, seed: int) -> np.ndarray:
    """Mark the test samples: those that a `split` column names, or a stratified quarter."""
    if "split" not in samples:
        return (_folds(samples, 4, seed) == 3) & (samples.groupby("source")["source"].transform("size") > 1).to_numpy()
    test = samples["split"].fillna("train").astype(str).str.strip().str.lower().map(_SPLITS)
    if test.isna().any():
        row = test.isna().argmax()
        raise DataError(
            f"split is '{samples['split'].iloc[row]}' in sample {sample_names(samples)[row]}. Write train or test."
        )
    if test.nunique() == 1:
        raise DataError("The split column must mark some samples train and some test. Remove it to have them chosen.")
    return test.to_numpy(bool)


def _outputs(model: SourceClassifier, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return every contender's outputs for the test samples, a column for each of the model's sources."""
    outputs, scaled = {OURS: model.predict_proba(test)}, model.inputs_.scaled(test)
    if network := model.members_.get("elman"):
        outputs |= {
            "ga_elman": MEMBERS["elman"].outputs(network, scaled),
            "plain_elman": MEMBERS["elman"].outputs(network["plain"], scaled),
        }
    fill = train[model.inputs_.columns].median()
    rivals = {
        "linear_discriminant": LinearDiscriminantAnalysis(),
        "random_forest": RandomForestClassifier(random_state=model.seed),
    }
    for name, rival in rivals.items():
        outputs[name] = rival.fit(train[fill.index].fillna(fill), train["source"]).predict_proba(
            test[fill.index].fillna(fill)
        )
    return outputs


def answers(model: SourceClassifier, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Return a row a test sample and contender: the source named, the outputs, and their sum of squared errors."""
    truth = test["source"].to_numpy()[:, None] == model.classes_
    tables = []
    for name, outputs in _outputs(model, train, test).items():
        columns = {
            "model": name,
            "sample": sample_names(test),
            "analysis": pd.util.hash_pandas_object(test[IONS], index=False).astype(str).to_numpy(),
            "source": test["source"].to_numpy(),
            "named": model.classes_[outputs.argmax(1)],
            "sse": ((outputs - truth) ** 2).sum(1) + ~truth.any(1),
        }
        tables.append(
            pd.DataFrame(columns | {f"output: {source}": outputs[:, k] for k, source in enumerate(model.classes_)})
        )
    return pd.concat(tables, ignore_index=True)


def cross_validated(model: SourceClassifier, samples: pd.DataFrame, repeats: int) -> pd.DataFrame:
    """Return `answers` over repeated, stratified five-fold splits that keep sites together. Each fold searches afresh."""
    splits = [_folds(samples, 5, model.seed + 100 + repeat) for repeat in range(repeats)]
    tests, tables = [split == fold for split in splits for fold in np.unique(split)], []
    for done, test in enumerate(tests):
        train = samples[~test]
        if train["source"].nunique() > 1:
            with progress.hushed():
                fitted = clone(model).fit(train, train["source"])
            tables.append(answers(fitted, train, samples[test]))
        progress.report("Cross-validation", done + 1, len(tests))
    return pd.concat(tables, ignore_index=True).filter(regex="^(?!output: )")


def scores(answered: pd.DataFrame, sources: int) -> pd.DataFrame:
    """Return each contender's accuracy, Brier score (mean SSE), and MSE and RMSE against one-hot targets."""
    groups = answered.assign(right=answered["named"] == answered["source"]).groupby("model", sort=False)
    table = groups.agg(accuracy=("right", "mean"), brier=("sse", "mean"), samples=("sse", "size")).reset_index()
    return table.assign(mse=table["brier"] / sources, rmse=np.sqrt(table["brier"] / sources))
