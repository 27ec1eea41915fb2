"""The major ions and their chemistry."""

import numpy as np
import pandas as pd

IONS = ["na_k", "ca", "mg", "cl", "hco3", "so4"]
LABELS = {"na_k": "Na+K", "ca": "Ca", "mg": "Mg", "cl": "Cl", "hco3": "HCO3", "so4": "SO4"}
#: Molar mass (g/mol) and charge. Combined Na+K counts as sodium, as laboratories report it.
SPECIES = {
    "na_k": (22.990, 1), "ca": (40.078, 2), "mg": (24.305, 2), "cl": (35.453, -1), "hco3": (61.017, -1),
    "so4": (96.06, -2), "na": (22.990, 1), "k": (39.098, 1), "co3": (60.009, -2), "f": (18.998, -1),
    "no3": (62.004, -1), "nh4": (18.038, 1), "fe": (55.845, 2),
}  # fmt: skip
MEASURED = {*SPECIES, "alkalinity"}
MINOR = ["co3", "f", "no3", "nh4", "fe"]  # counted in the charge balance where they are given
DESCRIPTIONS = ["sample", "source", "split", "site", "date", "below_detection"]
BALANCE_LIMIT = 10.0  # per cent


def equivalent_mass(ion: str) -> float:
    """Return mg per meq."""
    return SPECIES[ion][0] / abs(SPECIES[ion][1])


def milliequivalents(samples: pd.DataFrame) -> np.ndarray:
    """Return the six major ions in meq/L, from mg/L."""
    return samples[IONS].to_numpy(float) / [equivalent_mass(ion) for ion in IONS]


def shares(meq: np.ndarray) -> np.ndarray:
    """Return each ion's share of the cations or of the anions."""
    sides = meq.reshape(-1, 2, 3)
    return (sides / sides.sum(2, keepdims=True).clip(1e-12)).reshape(-1, 6)


def charge_balance(samples: pd.DataFrame) -> np.ndarray:
    """Return 100 (cations - anions) / (cations + anions), or NaN where a major ion is missing."""
    minor = [ion for ion in MINOR if ion in samples]
    amounts = np.column_stack([samples[IONS].to_numpy(float), np.nan_to_num(samples[minor].to_numpy(float))])
    charges = amounts * [SPECIES[ion][1] / SPECIES[ion][0] for ion in IONS + minor]
    return 100 * charges.sum(1) / np.abs(charges).sum(1).clip(1e-12)


def water_types(meq: np.ndarray) -> list[str]:
    """Name each water by its ions above a quarter of the cations or anions, largest first, such as 'Ca-Mg-HCO3'."""
    parts, names = shares(meq), list(LABELS.values())
    order = np.column_stack([np.argsort(-parts[:, :3]), 3 + np.argsort(-parts[:, 3:])]).tolist()
    major = ((parts > 0.25 + 1e-3) & ~np.isnan(meq).any(1, keepdims=True)).tolist()
    return ["-".join(names[k] for k in ranked if large[k]) for ranked, large in zip(order, major, strict=True)]
