"""The standardised groundwater index: a level's normal score among that calendar month's reference levels."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from phreatic.forecasting.outlook import Outlook
from phreatic.tables.errors import DataError

LEAST_YEARS = 5


def index(reference: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the normal scores of levels among sorted reference levels. Equal levels share their mean rank."""
    rank = (np.searchsorted(reference, levels, "left") + np.searchsorted(reference, levels, "right") + 1) / 2
    return np.where(np.isnan(levels), np.nan, ndtri(rank / (len(reference) + 1)))


def status(outlook: Outlook, years: tuple[int, int]) -> pd.DataFrame:
    """Return well, date, lead and sgi for the history (leads up to 0), then with the chance of each tercile ahead."""
    panel, calendar = outlook.panel, outlook.panel.calendar
    year = calendar.date(panel.numbers).astype("datetime64[Y]").astype(int) + 1970
    if not (within := (year >= years[0]) & (year <= years[1])).any():
        raise DataError(f"The history has nothing in the reference period, {years[0]} to {years[1]}.")
    months, coming = calendar.month(panel.numbers), calendar.month(outlook.numbers)
    past, ahead = np.full(panel.level.shape, np.nan), np.full((4, len(panel.wells), len(coming)), np.nan)
    for row, level in enumerate(panel.level.round(9)):
        paths = outlook.paths.trajectories(slice(row, row + 1))[0, 0]
        for month in range(12):
            read = within & (months == month) & ~np.isnan(level)
            if len(set(year[read])) < LEAST_YEARS:
                continue
            reference = np.sort(level[read])
            past[row, months == month] = index(reference, level[months == month])
            levels = paths[:, coming == month]
            low, high = np.quantile(reference, [1 / 3, 2 / 3])
            below, above = (levels < low).mean(0), (levels > high).mean(0)
            ahead[:, row, coming == month] = (
                index(reference, np.median(levels, axis=0)),
                below,
                1 - below - above,
                above,
            )
    history = panel.table()[["well", "date"]].assign(
        lead=np.tile(panel.numbers - panel.numbers[-1], len(past)), sgi=past.ravel()
    )
    forecast = outlook.frame(**dict(zip(["sgi", "chance_below", "chance_near", "chance_above"], ahead, strict=True)))
    return pd.concat([history.dropna(), forecast]).sort_values(["well", "date"], ignore_index=True)
