"""Checking a table of analyses, and scaling it as the training samples were scaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from phreatic.identification.mixing import logs
from phreatic.tables.errors import DataError, listed
from phreatic.tables.ions import DESCRIPTIONS, IONS, milliequivalents, shares


def sample_names(table: pd.DataFrame) -> np.ndarray:
    return np.asarray(table["sample"] if "sample" in table else table.index).astype(str)


def columns_of(samples: Any, tracers: Sequence[str] | None) -> list[str]:
    """Return the input columns: the six ions and the tracers.

    A bare array is the six ions in order if it could be concentrations. Otherwise, as after a scaler in a
    scikit-learn Pipeline, its columns are plain inputs with no chemistry.
    """
    if isinstance(samples, pd.DataFrame) and all(isinstance(name, str) for name in samples.columns):
        others = [name for name in samples.select_dtypes("number") if name not in IONS + DESCRIPTIONS]
        return IONS + list(others if tracers is None else tracers)
    values = np.asarray(samples, float)
    if values.ndim != 2:
        raise DataError(f"The samples must be a table with the columns {', '.join(IONS)}.")
    concentrations = values.shape[1] == 6 and not (values < 0).any() and (values > 1.001).any()
    return list(IONS) if concentrations else [f"x{k}" for k in range(values.shape[1])]


def checked(samples: Any, columns: list[str]) -> pd.DataFrame:
    """Return the table with its input columns as numbers, which may be missing."""
    if not (isinstance(samples, pd.DataFrame) and all(isinstance(name, str) for name in samples.columns)):
        if np.ndim(samples) != 2 or np.shape(samples)[1] != len(columns):
            raise DataError(f"The samples must be a table with the columns {', '.join(columns)}.")
        samples = pd.DataFrame(samples).set_axis(columns, axis=1)
    if len(missing := [name for name in columns if name not in samples]) > len(columns) / 2:
        raise DataError(f"The samples have no column {listed(missing)}; they have {listed(samples.columns, 20)}.")
    if samples.columns.has_duplicates:
        raise DataError(f"The samples have two columns named {samples.columns[samples.columns.duplicated()][0]}.")
    given = samples.reindex(columns=columns)
    numbers = given if (given.dtypes == "float64").all() else given.apply(pd.to_numeric, errors="coerce").astype(float)
    values = numbers.to_numpy()
    wrong = given.notna().to_numpy() & ~np.isfinite(values) | (values < 0) & np.isin(columns, IONS)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise DataError(
            f"{columns[column]} is '{given.iloc[row, column]}' in sample {sample_names(samples)[row]}. "
            "Give a concentration in mg/L, or leave it empty; read_samples understands laboratory codes."
        )
    return pd.concat([samples.drop(columns=columns, errors="ignore"), numbers], axis=1)


@dataclass(frozen=True)
class Inputs:
    """Turns analyses into network inputs. A missing tracer takes its training median."""

    kind: str
    columns: list[str]
    fill: np.ndarray
    logged: np.ndarray  # tracers that span orders of magnitude
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, table: pd.DataFrame, columns: list[str], kind: str) -> "Inputs":
        given = table[columns]
        logged = ((given.min() > 0) & (given.max() > 20 * given.min())).to_numpy() & ~np.isin(columns, IONS)
        bare = cls(kind, columns, given.median().to_numpy(), logged & (kind == "chemical"), np.zeros(1), np.ones(1))
        raw = bare.scaled(table)
        centre, spread = (raw.min(0), np.ptp(raw, axis=0)) if kind == "min_max" else (raw.mean(0), raw.std(0))
        return cls(kind, columns, bare.fill, bare.logged, centre, np.where(spread > 1e-12, spread, 1))

    @property
    def chemical(self) -> bool:
        return self.columns[:6] == IONS

    def scaled(self, table: pd.DataFrame) -> np.ndarray:
        values = table[self.columns].to_numpy(float)
        values = np.where(np.isnan(values), self.fill, values)
        values[:, self.logged] = np.log(values[:, self.logged].clip(1e-9))
        if self.kind == "chemical" and self.chemical:
            meq = milliequivalents(pd.DataFrame(values[:, :6], columns=IONS))
            values = np.column_stack([logs(meq), shares(meq), values[:, 6:]])
        return (values - self.centre) / self.spread
