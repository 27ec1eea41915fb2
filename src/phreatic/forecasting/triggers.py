"""The chance of passing a trigger level."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from phreatic.forecasting.outlook import Outlook, Paths
from phreatic.forecasting.record import in_chunks
from phreatic.tables.errors import DataError, DataWarning, listed

#: One level (head, m) for every well, or one for each of some wells.
Limits = float | Mapping[str, float] | None


def by_well(outlook: Outlook, limits: Limits) -> np.ndarray:
    wells, model = outlook.panel.wells, outlook.paths.model
    if not isinstance(limits, Mapping):
        return np.full(len(wells), np.nan if limits is None else float(limits))
    if unknown := [well for well in limits if well not in model.wells_ and well not in model.skipped_]:
        raise DataError(f"A limit is given for {listed(unknown)}, but the wells are {listed(model.wells_)}.")
    if absent := [well for well in limits if well not in wells]:
        warnings.warn(f"Not assessed, for want of a forecast: {listed(absent)}.", DataWarning, stacklevel=4)
    return np.array([limits.get(well, np.nan) for well in wells], float)


def chances(paths: Paths, limits: np.ndarray, sign: int) -> np.ndarray:
    """Return [2, wells, origins, leads]: past the limit at each lead, and at any lead so far. `sign` is -1 for below."""
    found = []
    for rows in in_chunks(paths.record, 1000 * paths.levels[0, :, 0].size):
        past = sign * (paths.trajectories(rows) - limits[rows, None, None, None]) > 0
        found.append([past.mean(2), np.maximum.accumulate(past, axis=3).mean(2)])
    return np.concatenate(found, axis=1)


def risk(outlook: Outlook, lower: Limits, upper: Limits) -> pd.DataFrame:
    """Return well, date, lead, side, limit, chance (past it then) and chance_by (at any step up to then)."""
    if lower is None and upper is None:
        raise DataError("Give a lower limit, an upper limit or both, as heads in metres.")
    tables = []
    for side, sign, given in ("lower", -1, lower), ("upper", 1, upper):
        limits = by_well(outlook, given)
        then, so_far = chances(outlook.paths, limits, sign)
        table = outlook.frame(
            side=np.full(then.shape, side), limit=limits.repeat(then[0].size), chance=then, chance_by=so_far
        )
        tables.append(table.dropna(subset="limit"))
    return pd.concat(tables, ignore_index=True)
