"""Reading water analyses."""

from pathlib import Path

import pandas as pd


def read_samples(path: str | Path) -> pd.DataFrame:
    """Return sample, source if labelled, and na_k, ca, mg, cl, hco3, so4 in mg/L."""
    return pd.read_csv(path, dtype={"sample": str})
