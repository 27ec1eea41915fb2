"""From probabilities and distances to a verdict, with its reasons in words."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from phreatic.identification.inputs import sample_names
from phreatic.identification.mixing import LEAST_MIXTURE, Waters, logs
from phreatic.identification.review import LEAST_SAMPLES
from phreatic.tables import ions

SURE = 0.75  # the probability from which a source is identified
SURE_AMONG_TWINS = 0.95  # the same, when the runner-up is one that validation could not tell from it
LOOSE = 0.5  # the width of a fraction's range from which it is not identifiable
_NAMES = list(ions.LABELS.values())


class Basis(NamedTuple):
    """What a sample is held against."""

    sources: np.ndarray
    references: pd.DataFrame
    waters: Waters
    inseparable: np.ndarray  # [sources, sources]
    tracers: list[str]


def judge(basis: Basis, table: pd.DataFrame, chances: np.ndarray) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return a row a sample, and how each fits the waters. Incomplete analyses are `unknown`."""
    meq = ions.milliequivalents(table)
    whole = ~np.isnan(meq).any(1)
    known = np.where(whole[:, None], meq, 1.0)
    fit = basis.waters.assess(known)
    rows, (best, second) = np.arange(len(table)), np.argsort(-chances, axis=1, kind="stable")[:, :2].T
    top, to_sources = chances[rows, best], fit["to_sources"]
    scarce = np.bincount(basis.references["y"])[best] < LEAST_SAMPLES
    unsure = top < np.where(basis.inseparable[best, second], SURE_AMONG_TWINS, SURE)
    atypical, unlike = (to_sources[rows, best] > 1) | _one_ion_out(basis, logs(known), best), to_sources.min(1) > 1
    mixed = (fit["to_blends"] <= 1) & (fit["mixture"] > np.where(unlike, LEAST_MIXTURE, 0.6))
    verdict = np.select(
        [~whole, mixed, unlike, unsure | scarce | atypical],
        ["unknown", "mixture", "unknown", "ambiguous"],
        "identified",
    )

    sources, balance, waters = basis.sources.astype(str), ions.charge_balance(table), basis.waters
    points = logs(known)
    scores = (points[:, None] - waters.means) / waters.spreads
    deciding = np.argsort(scores[rows, best] ** 2 - scores[rows, second] ** 2, axis=1)[:, :2]
    nearest = _nearest(basis, points)
    checks = _checks(basis, table, meq, balance)
    candidates, reasons = [], []
    for n, kind in enumerate(verdict.tolist()):
        named: list[int] = []
        if not whole[n]:
            why = "No verdict."
        elif kind == "unknown":
            closest = to_sources[n].argmin()
            odd = _departures(scores[n, closest], np.argsort(-np.abs(scores[n, closest]))[:2])
            why = f"Unlike every source and every blend of them: against the closest, {sources[closest]}, {odd}."
        elif kind == "mixture":
            named, why = _blend(sources, fit["fractions"][n], fit["lower"][n], fit["upper"][n])
        else:
            named = [best[n]] if kind == "identified" else _candidates(chances[n])
            odd = _departures(points[n] - waters.means[second[n]], deciding[n])
            why = f"Most like {sources[best[n]]}: against {sources[second[n]]}, {odd}."
            if kind == "ambiguous":
                why += f" Candidates: {', '.join(f'{sources[k]} {chances[n, k]:.0%}' for k in named)}."
                if scarce[n]:
                    why += f" {sources[best[n]]} has too few reference samples to be identified."
                if atypical[n]:
                    why += f" It lies outside the references of {sources[best[n]]}."
        candidates.append(", ".join(sources[k] for k in named))
        reasons.append(f"{why} Nearest references: {nearest[n]}.{checks[n]}" if whole[n] else why + checks[n])

    lead = np.where(mixed, fit["fractions"].argmax(1), best)
    columns = {
        "sample": table["sample"].to_numpy() if "sample" in table else sample_names(table),
        "verdict": verdict,
        "source": pd.Series(basis.sources[lead], table.index).where(verdict != "unknown"),
        "probability": np.where(verdict == "unknown", np.nan, np.where(mixed, fit["mixture"], top)),
        "candidates": candidates,
        "water_type": ions.water_types(meq),
        "charge_balance": balance,
        "reasons": reasons,
    }
    return pd.DataFrame(columns, index=table.index), fit


def ranges(sources: np.ndarray, table: pd.DataFrame, fit: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return a row a sample and source: fraction, its range, and whether it is identifiable."""
    fits = np.minimum(fit["to_sources"].min(1), fit["to_blends"]) <= 1
    columns = {
        "sample": sample_names(table).repeat(len(sources)),
        "source": np.tile(sources, len(table)),
        "fraction": fit["fractions"].ravel(),
        "lower": np.minimum(fit["lower"], fit["fractions"]).ravel(),
        "upper": np.maximum(fit["upper"], fit["fractions"]).ravel(),
        "identifiable": (fits[:, None] & (fit["upper"] - fit["lower"] <= LOOSE + 1e-9)).ravel(),
    }
    return pd.DataFrame(columns, index=table.index.repeat(len(sources)))


def _one_ion_out(basis: Basis, points: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Mark samples with an ion well beyond all of their likeliest source's references, which the others could mask."""
    groups = pd.DataFrame(logs(ions.milliequivalents(basis.references))).groupby(basis.references["y"])
    beyond = np.maximum(groups.min().to_numpy()[best] - points, points - groups.max().to_numpy()[best])
    return (beyond > 1.75 * basis.waters.spreads[best]).any(1)


def _departures(differences: np.ndarray, which: np.ndarray) -> str:
    return " and ".join(f"{_NAMES[k]} is {'high' if differences[k] > 0 else 'low'}" for k in which)


def _candidates(chances: np.ndarray) -> list[int]:
    """Return the likeliest sources that together hold 90%, and at least two."""
    order = np.argsort(-chances, kind="stable")
    return order[: max(2, int(np.searchsorted(np.cumsum(chances[order]), 0.9)) + 1)].tolist()


def _blend(sources: np.ndarray, fractions: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[list[int], str]:
    named = [k for rank, k in enumerate(np.argsort(-fractions)) if rank < 2 or fractions[k] >= 0.1]
    parts = ", ".join(f"{sources[k]} {fractions[k]:.0%} ({lower[k]:.0%} to {upper[k]:.0%})" for k in named)
    loose = [sources[k] for k in named if upper[k] - lower[k] > LOOSE + 1e-9]
    return named, f"A blend: {parts}." + (
        f" The share of {' and of '.join(loose)} is not identifiable." if loose else ""
    )


def _nearest(basis: Basis, points: np.ndarray) -> list[str]:
    references = basis.references
    known = logs(ions.milliequivalents(references))
    labels = [
        f"{name} ({source})" for name, source in zip(references["sample"], basis.sources[references["y"]], strict=True)
    ]
    spread = known.std(0).clip(0.05)
    return [", ".join(labels[k] for k in row) for row in KDTree(known / spread).query(points / spread, 3)[1].tolist()]


def _checks(basis: Basis, table: pd.DataFrame, meq: np.ndarray, balance: np.ndarray) -> list[str]:
    """Return what is doubtful about each analysis."""
    said, tracers = [""] * len(table), np.array(basis.tracers, str)
    for n in np.flatnonzero(np.isnan(meq).any(1)):
        said[n] += f" The analysis is incomplete: {', '.join(np.array(_NAMES)[np.isnan(meq[n])])} is missing."
    for n in np.flatnonzero(np.abs(balance) > ions.BALANCE_LIMIT):
        said[n] += f" The charge balance is {balance[n]:+.1f}%: check the analysis."
    absent = table[tracers].isna().to_numpy(bool)
    for n in np.flatnonzero(absent.any(1)):
        said[n] += f" {', '.join(tracers[absent[n]])} is missing; the references' median stands in."
    if "below_detection" in table:
        for row, rule in enumerate(table["below_detection"].fillna("").tolist()):
            said[row] += f" Below detection: {rule}." if rule else ""
    return said
