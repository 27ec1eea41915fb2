"""The public classifier."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from phreatic.compute import cores
from phreatic.identification import blend, folds, inputs, review, verdicts
from phreatic.identification.members import MEMBERS
from phreatic.identification.mixing import Waters
from phreatic.identification.recipes import RECIPES, Recipe
from phreatic.tables import files
from phreatic.tables.errors import DataError, DataWarning, listed
from phreatic.tables.ions import IONS, milliequivalents
from phreatic.tables.settings import chosen

MOST_SOURCES = 40


class SourceClassifier(ClassifierMixin, BaseEstimator):
    """Name the aquifer that a water came from, or say that it is ambiguous, a mixture or unknown.

    Parameters
    ----------
    seed : int
        One seed gives one result.
    recipe : {"default", "paper"}
        Ours, or the GA-Elman network of Xu et al. (2018), doi:10.13718/j.cnki.xdzk.2018.04.022.
    tracers : sequence of str, optional
        Inputs beside na_k, ca, mg, cl, hco3 and so4 (mg/L). By default, every other numeric column given to `fit`.
    settings : mapping, optional
        Changes to the recipe; see docs/reference.md.

    Attributes
    ----------
    classes_ : ndarray
        The sources, sorted.
    trials_, generations_ : DataFrame
        A row a hidden size; a row a GA generation, with its best and mean fitness.
    weights_ : Series
        Each member's weight in the blend.
    notes_ : list of str
        Scarce sources, pairs that cannot be told apart, and doubtful reference samples.
    """

    def __init__(
        self,
        seed: int = 0,
        recipe: str = "default",
        tracers: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.seed, self.recipe, self.tracers, self.settings = seed, recipe, tracers, settings

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from reference samples. Samples of one group, by default the `site` column, are validated together."""
        recipe = self.checked_recipe()
        columns = inputs.columns_of(X, self.tracers)
        table, labels, sites, left_out = _references(inputs.checked(X, columns), columns, y, groups)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if not 2 <= len(self.classes_) <= MOST_SOURCES or np.bincount(codes).max() < 3:
            raise DataError(
                f"The references name {len(self.classes_)} source(s) in {len(codes)} complete samples. "
                f"Give 2 to {MOST_SOURCES} sources, with {review.LEAST_SAMPLES} or more samples each."
            )
        self.inputs_, self.n_features_in_ = inputs.Inputs.fit(table, columns, recipe.inputs), len(columns)
        scaled = self.inputs_.scaled(table)
        splits = np.array([folds.assign(codes, sites, count, self.seed + count) for count in (4, 5)])
        with cores.claim():
            fitted = {name: MEMBERS[name].fit(recipe, scaled, codes, splits, self.seed) for name in recipe.blend}
        self.members_ = {name: state for name, (state, _) in fitted.items()}
        outputs = np.array([held for _, held in fitted.values()])
        self.blend_ = blend.calibrate(outputs, codes, np.array(list(recipe.blend.values())))
        held = blend.blended(outputs, **self.blend_)
        self.inseparable_ = review.inseparable(held, codes)
        self.notes_ = left_out + review.notes(table, codes, self.classes_, held, self.inputs_.chemical)
        self.references_ = table[columns].assign(sample=inputs.sample_names(table), y=codes).reset_index(drop=True)
        self.__dict__.pop("waters_", None)
        if self.inputs_.chemical:
            self.waters_ = Waters.fit(milliequivalents(table), codes, splits[1], self.seed)
        for note in self.notes_:
            warnings.warn(note, DataWarning, stacklevel=2)
        return self

    def checked_recipe(self) -> Recipe:
        """Return the recipe with its changed settings, or say which is wrong."""
        recipe = chosen(RECIPES, self.recipe, self.settings)
        if unknown := recipe.blend.keys() - MEMBERS.keys():
            raise DataError(f"There is no member {listed(unknown)}. Choose from {', '.join(MEMBERS)}.")
        return recipe

    @property
    def trials_(self) -> pd.DataFrame:
        return self.members_["elman"]["trials"].copy()

    @property
    def generations_(self) -> pd.DataFrame:
        return self.members_["elman"]["generations"].copy()

    @property
    def weights_(self) -> pd.Series:
        return pd.Series(self.blend_["weights"], list(self.members_), name="weight")

    def _table(self, X: Any, complete: bool = True, chemical: bool = False) -> pd.DataFrame:
        check_is_fitted(self, "classes_")
        if chemical and not self.inputs_.chemical:
            raise DataError(f"Verdicts and fractions need a model fitted on {', '.join(IONS)} in mg/L, unscaled.")
        table = inputs.checked(X, self.inputs_.columns)
        if complete and self.inputs_.chemical and (missing := np.argwhere(table[IONS].isna().to_numpy())).size:
            row, ion = missing[0]
            raise DataError(
                f"Sample {inputs.sample_names(table)[row]} is incomplete: {IONS[ion]} is missing. "
                "Complete it, or use identify, which reports such samples and goes on."
            )
        return table

    def chances(self, table: pd.DataFrame) -> np.ndarray:
        """Return the probabilities for a table that is already checked."""
        scaled = self.inputs_.scaled(table)
        outputs = [MEMBERS[name].outputs(state, scaled) for name, state in self.members_.items()]
        return blend.blended(np.array(outputs), **self.blend_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, given that each sample is from exactly one of `classes_`."""
        return self.chances(self._table(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest source, however unlike all of them a sample is. Act on `identify` instead."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def identify(self, X: Any) -> pd.DataFrame:
        """Return sample, verdict, source, probability, candidates, water_type, charge_balance (%) and reasons.

        For a `mixture`, the source is the largest part and the probability is that of a blend. An `unknown` has neither.
        """
        return self.assess(X)[0]

    def assess(self, X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return what `identify` does, and `mixing_ranges` of the complete samples, for the cost of one."""
        table = self._table(X, complete=False, chemical=True)
        basis = verdicts.Basis(
            self.classes_, self.references_, self.waters_, self.inseparable_, self.inputs_.columns[6:]
        )
        found, fit = verdicts.judge(basis, table, self.chances(table))
        complete = table[IONS].notna().all(axis=1).to_numpy()
        return found, verdicts.ranges(self.classes_, table, fit)[complete.repeat(len(self.classes_))]

    def mixing(self, X: Any) -> pd.DataFrame:
        """Return each source's fraction of each sample. They sum to 1, and mean nothing for an `unknown` water."""
        table = self._table(X, chemical=True)
        return pd.DataFrame(self.waters_.assess(milliequivalents(table))["fractions"], table.index, self.classes_)

    def mixing_ranges(self, X: Any) -> pd.DataFrame:
        """Return a row a sample and source: fraction, its 90% range, and whether it is identifiable."""
        table = self._table(X, chemical=True)
        return verdicts.ranges(self.classes_, table, self.waters_.assess(milliequivalents(table)))

    def save(self, path: str | Path) -> None:
        """Write the model to one file of JSON and arrays."""
        check_is_fitted(self, "classes_")
        state = {
            name: asdict(value) if name in _PARTS else value for name, value in vars(self).items() if name[0] != "_"
        }
        files.save_model(path, "SourceClassifier", state | {"classes_": self.classes_.tolist()})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved model."""
        state, model = files.load_model(path, "SourceClassifier"), cls()
        model.__dict__.update(
            {name: _PARTS[name](**value) if name in _PARTS else value for name, value in state.items()}
        )
        model.classes_ = pd.Series(state["classes_"]).to_numpy()
        return model


_PARTS: dict[str, Any] = {"inputs_": inputs.Inputs, "waters_": Waters}


def _references(
    table: pd.DataFrame, columns: list[str], y: Any, groups: Any
) -> tuple[pd.DataFrame, np.ndarray, Any, list[str]]:
    """Keep the labelled, complete samples in an order of their own, so that the file's order cannot matter."""
    labels = pd.Series(np.asarray(y).ravel())
    if len(labels) != len(table):
        raise DataError(f"There are {len(table)} samples but {len(labels)} labels.")
    if empty := [name for name in columns if table[name].isna().all()]:
        raise DataError(f"The references have no {listed(empty)}. The inputs are {', '.join(columns)}.")
    usable = (
        labels.notna().to_numpy() & table[[name for name in columns if name in IONS]].notna().all(axis=1).to_numpy()
    )
    names = inputs.sample_names(table)[~usable]
    notes = [f"These references are unlabelled or incomplete, and left out: {listed(names, 10)}."] if len(names) else []
    order = np.lexsort([pd.factorize(labels, sort=True)[0], *table[columns].to_numpy().T])
    order = order[usable[order]]
    sites = table.get("site") if groups is None else groups
    return table.iloc[order], labels.to_numpy()[order], None if sites is None else np.asarray(sites)[order], notes
