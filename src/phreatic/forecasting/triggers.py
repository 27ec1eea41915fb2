"""The chance of passing a trigger level, and the pumping that keeps it small."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from phreatic.forecasting import scenarios
from phreatic.forecasting.outlook import Outlook, Paths, staleness
from phreatic.forecasting.record import in_chunks, spin_up
from phreatic.tables.errors import DataError, listed

#: One level (head, m) for every well, or one for each of some wells.
Limits = float | Mapping[str, float] | None
_MOST_RATE = 1.5  # times the highest in the record


def by_well(outlook: Outlook, limits: Limits) -> np.ndarray:
    wells, model = outlook.panel.wells, outlook.paths.model
    if not isinstance(limits, Mapping):
        return np.full(len(wells), np.nan if limits is None else float(limits))
    if unknown := [well for well in limits if well not in model.wells_ and well not in model.skipped_]:
        raise DataError(f"A limit is given for {listed(unknown)}, but the wells are {listed(model.wells_)}.")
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


def pumping_limit(outlook: Outlook, lower: Limits, accepted: float, pump: str) -> pd.DataFrame:
    """Return well, limit, risk, recent_rate, rate (m3/d) and a note. Several pumps keep their recent proportions."""
    if not 0 < accepted < 1:
        raise DataError(f"risk must lie between 0 and 1, such as 0.1, not {accepted!r}.")
    limits = by_well(outlook, lower)
    rows = np.flatnonzero(~np.isnan(limits))
    pumps = np.intersect1d(scenarios.columns_named(outlook.panel.names, pump), outlook.paths.record.having("pumping"))
    if not len(rows) or not len(pumps):
        raise DataError("Give a lower limit for at least one well, and the name of a pump.")
    probe = scenarios.compare(outlook, scenarios.Scenario(scale={pump: 0.8})).drop_duplicates("well").iloc[rows]
    record = outlook.paths.record.take(rows)
    base = replace(
        outlook.paths, record=record, origins=outlook.paths.origins[rows], futures=outlook.paths.futures[rows]
    )
    past = scenarios.physical(record, record.drivers[:, spin_up(record.calendar) :])[..., pumps]
    recent, highest = past[:, -round(record.calendar.year) :].mean(1), past.sum(2).max(1)
    usual = np.where(recent.sum(1, keepdims=True) > 1e-6, recent, past.mean(1) + 1e-12)
    shares = usual / usual.sum(1, keepdims=True)

    def safe(rates: np.ndarray) -> np.ndarray:
        drivers, futures = scenarios.physical(record, base.futures), base.futures.copy()
        drivers[..., pumps] = (rates[:, None] * shares)[:, None, None, None]
        futures[..., pumps] = record.scaling.scores(drivers)[..., pumps]
        return chances(replace(base, futures=futures), limits[rows], -1)[1, :, 0, -1] <= accepted

    # The band widens far from past rates, so the chance need not rise with the rate everywhere: scan, then halve.
    grid = np.linspace(0, _MOST_RATE, 7)[:, None] * highest
    passed = np.array([safe(rates) for rates in grid])
    rate, width = np.where(passed, grid, 0).max(0), grid[1] * ~passed[-1]
    for _ in range(7):
        width = width / 2
        rate = np.where(safe(rate + width), rate + width, rate)
    seen = [scenarios.seen_means(record, row, len(outlook.numbers))[:, pumps].sum(1) for row in range(len(rows))]
    stale = [" ".join(staleness(outlook.panel, row)) for row in rows.tolist()]
    cases = {
        "Not even stopping keeps the risk this low.": ~passed.any(0),
        "At least this: the search ends at one and a half times the highest rate on record.": passed[-1],
        "Outside past experience.": [
            not means.min() <= one <= means.max() for one, means in zip(rate, seen, strict=True)
        ],
    }
    refused = probe["refused"].to_numpy()
    notes = np.where(refused, probe["note"], np.select([np.array(case) for case in cases.values()], list(cases), ""))
    return pd.DataFrame(
        {
            "well": probe["well"].to_numpy(),
            "limit": limits[rows],
            "risk": accepted,
            "recent_rate": recent.sum(1),
            "rate": np.where(refused | ~passed.any(0), np.nan, rate),
            "note": [f"{note} {age}".strip() for note, age in zip(notes, stale, strict=True)],
        }
    )
