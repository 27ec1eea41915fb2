"""The largest steady pumping that keeps the chance of crossing a level small: at each well, and for its field."""

from dataclasses import replace

import numpy as np
import pandas as pd

from phreatic.forecasting import scenarios, triggers
from phreatic.forecasting.outlook import Outlook, staleness
from phreatic.forecasting.record import spin_up
from phreatic.tables.errors import DataError, listed

_MOST_RATE = 1.5  # times the highest in the record


def limits(outlook: Outlook, lower: triggers.Limits, accepted: float, pump: str) -> pd.DataFrame:
    """Return well, limit, risk, recent_rate, rate (m3/d), note, and the field's rate and note.

    Several pumps keep their recent proportions.
    """
    if not 0 < accepted < 1:
        raise DataError(f"risk must lie between 0 and 1, such as 0.1, not {accepted!r}.")
    heads = triggers.by_well(outlook, lower)
    rows = np.flatnonzero(~np.isnan(heads))
    pumps = np.intersect1d(scenarios.columns_named(outlook.panel.names, pump), outlook.paths.record.having("pumping"))
    if not len(rows) or not len(pumps):
        raise DataError("Give a lower limit for at least one well, and the name of a pump.")
    outlook = outlook.take(rows)
    table = _by_well(outlook, heads[rows], accepted, pump, pumps)
    fields = _fields(outlook.panel.drivers[..., pumps])
    until = outlook.panel.calendar.spans(outlook.numbers[-1:])[0]
    found = {field: _for_field(wells, until) for field, wells in table.groupby(fields)}
    table[["field_rate", "field_note"]] = pd.DataFrame([found[field] for field in fields])
    return table.drop(columns="refused")


def _by_well(outlook: Outlook, heads: np.ndarray, accepted: float, pump: str, pumps: np.ndarray) -> pd.DataFrame:
    base, record = outlook.paths, outlook.paths.record
    probe = scenarios.compare(outlook, scenarios.Scenario(scale={pump: 0.8})).drop_duplicates("well")
    past = scenarios.physical(record, record.drivers[:, spin_up(record.calendar) :])[..., pumps]
    recent, highest = past[:, -round(record.calendar.year) :].mean(1), past.sum(2).max(1)
    usual = np.where(recent.sum(1, keepdims=True) > 1e-6, recent, past.mean(1) + 1e-12)
    shares = usual / usual.sum(1, keepdims=True)

    def safe(rates: np.ndarray) -> np.ndarray:
        drivers, futures = scenarios.physical(record, base.futures), base.futures.copy()
        drivers[..., pumps] = (rates[:, None] * shares)[:, None, None, None]
        futures[..., pumps] = record.scaling.scores(drivers)[..., pumps]
        return triggers.chances(replace(base, futures=futures), heads, -1)[1, :, 0, -1] <= accepted

    # The band widens far from past rates, so the chance need not rise with the rate everywhere: scan, then halve.
    grid = np.linspace(0, _MOST_RATE, 7)[:, None] * highest
    passed = np.array([safe(rates) for rates in grid])
    rate, width = np.where(passed, grid, 0).max(0), grid[1] * ~passed[-1]
    for _ in range(7):
        width = width / 2
        rate = np.where(safe(rate + width), rate + width, rate)
    refused, reasons = probe["refused"].to_numpy(), probe["note"].tolist()

    def note(row: int) -> str:
        seen = scenarios.seen_means(record, row, len(outlook.numbers))[:, pumps].sum(1)
        if refused[row]:
            return reasons[row]
        if not passed[:, row].any():
            return "Not even stopping keeps the risk this low."
        if passed[-1, row]:
            return "At least this: the search ends at one and a half times the highest rate on record."
        if not seen.min() <= rate[row] <= seen.max():
            return f"Outside past experience, which is {seen.min():,.0f} to {seen.max():,.0f} m³/d for so long."
        return ""

    columns = {
        "well": outlook.panel.wells,
        "limit": heads,
        "risk": accepted,
        "recent_rate": recent.sum(1),
        "rate": np.where(refused | ~passed.any(0), np.nan, rate),
        "note": [" ".join([note(row), *staleness(outlook.panel, row)]).strip() for row in range(len(rate))],
        "refused": refused,
    }
    return pd.DataFrame(columns)


def _fields(rates: np.ndarray) -> np.ndarray:
    """Number the wells by field: those with the same pumps [wells, steps, pumps], wherever both are read, share one."""
    rates = np.where(np.isnan(rates).all(1, keepdims=True), 0, rates).sum(2)
    fields = np.full(len(rates), -1)
    for row in np.argsort(np.isnan(rates).sum(1), kind="stable"):
        if fields[row] < 0:
            free = np.flatnonzero(fields < 0)
            both = ~np.isnan(rates[free] + rates[row])
            agree = np.isclose(rates[free], rates[row], rtol=1e-3).sum(1) > 0.9 * both.sum(1)
            fields[free[agree]] = fields[row] = row
    return fields


def _for_field(wells: pd.DataFrame, until: str) -> tuple[float, str]:
    """Return the rate that keeps every one of these wells within the risk, and the answer in words."""
    given, refused = wells.dropna(subset="rate"), wells["well"][wells["refused"]]
    lost, risk = wells["well"][wells["rate"].isna() & ~wells["refused"]], f"{100 * wells['risk'].iloc[0]:g}%"
    tightest = given.loc[given["rate"].idxmin()] if len(given) else None
    said = []
    if len(lost):
        said.append(
            f"No rate, not even stopping, keeps the chance of crossing by {until} within {risk} at {listed(lost)}."
        )
    if tightest is not None:
        which = listed(given["well"], 3) + (f" ({tightest['well']} sets it)" if len(given) > 1 else "")
        said.append(
            f"Steady pumping of up to {tightest['rate']:,.0f} m³/d keeps the chance of crossing by {until} within {risk} at {which}; "
            f"the last year averaged {tightest['recent_rate']:,.0f}. {tightest['note']}"
        )
    if len(refused):
        said.append(f"The record cannot tell what pumping does at {listed(refused)}.")
    return np.nan if len(lost) or tightest is None else tightest["rate"], " ".join(line.strip() for line in said)
