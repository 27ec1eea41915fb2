"""Flags for readings that deserve a second look. No value is changed here."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from phreatic.tables import roles
from phreatic.tables.errors import listed
from phreatic.tables.panel import Panel
from phreatic.tables.reading import Note
from phreatic.tables.steps import Calendar

_YEARLY = {"rain": (20, 12_000), "evaporation": (50, 5_000)}  # mm


def flags(table: pd.DataFrame) -> list[Note]:
    """Flag spikes, datum steps, stuck sensors, stale wells, implausible units and a level that behaves like a depth."""
    read = table.dropna(subset="level")
    daily = read.groupby(["well", read["date"].dt.normalize()], sort=False)["level"].mean().reset_index("date")
    found, end = [], table["date"].max()
    for well, rows in daily.groupby(level=0, sort=False):
        days, level = rows["date"].to_numpy().astype("datetime64[D]"), rows["level"].to_numpy()
        found += [(well, message) for message in _jumps(days, level) + _stuck(days, level)]
        usual = np.median(np.diff(days).astype(int)) if len(days) > 1 else 0
        if (end - rows["date"].iloc[-1]).days > max(45, 1.5 * usual):
            found.append((well, f"Stale: last read on {days[-1]}, while the data runs to {end.date()}."))
        if np.ptp(level) > 150 or np.abs(level).max() > 6000:
            span = f"{level.min():g} to {level.max():g} m"
            found.append((well, f"Implausible unit: the level runs from {span}. Declare its `unit`."))
    names = pd.Series(table["well"].unique())
    twins = names[names.str.normalize("NFKC").str.casefold().duplicated(keep=False)]
    if len(twins):
        found.append(("", f"These are kept as different wells, though spelled nearly alike: {listed(twins)}."))
    weather = [name for name in table.columns[2:] if roles.role(name) in ("rain", "evaporation", "temperature")]
    found += _weather(Panel.of(table, Calendar(), weather))
    return _notes("flagged", found, len(names))


def _jumps(days: np.ndarray, level: np.ndarray) -> list[str]:
    if len(level) < 12:
        return []
    changes, gaps = np.diff(level), np.diff(days).astype(int)
    # Leaving out the largest changes keeps the faults from hiding themselves.
    ordinary = np.sort(np.abs(changes))[: -max(3, len(changes) // 20)].max()
    large = max(3 * ordinary, 0.8 * np.subtract(*np.quantile(level, [0.75, 0.25])), 0.1)
    jumps = np.abs(changes) > large
    spikes = np.flatnonzero(
        jumps[:-1]
        & (np.abs(changes[:-1] + changes[1:]) < 0.5 * np.abs(changes[:-1]))
        & (np.abs(changes[1:]) > large / 2)
    )
    jumps[spikes] = jumps[spikes + 1] = False
    steps, reach = [], max(3, int(45 / np.median(gaps)))
    for n in np.flatnonzero(jumps & (gaps <= 3 * np.median(gaps))):
        before, after = level[max(n + 1 - reach, 0) : n + 1], level[n + 1 : n + 1 + reach]
        # A flood comes as fast, but builds over days and then recedes.
        sudden = np.abs(changes[max(n - 2, 0) : n + 3]).sum() < 1.5 * abs(changes[n]) + 2 * ordinary * (
            np.median(gaps) > 7
        )
        if sudden and 0.8 < (np.median(after) - np.median(before)) / changes[n] < 1.3:
            steps.append(f"{days[n + 1]} ({changes[n]:+.2f} m)")
    said = {"Spike": [f"{days[n + 1]} ({changes[n]:+.2f} m)" for n in spikes], "Datum step": steps}
    return [f"{kind} on {listed(cases)}." for kind, cases in said.items() if cases]


def _stuck(days: np.ndarray, level: np.ndarray) -> list[str]:
    edges = np.flatnonzero(np.abs(np.diff(level, prepend=np.inf, append=np.inf)) > 1e-9)
    first, last = edges[:-1], edges[1:] - 1
    count, length = last - first + 1, (days[last] - days[first]).astype(int)
    stuck = ((count >= 6) & (length >= 150)) | ((count >= 45) & (length >= 60))
    spells = [f"{days[a]} to {days[b]}" for a, b in zip(first[stuck], last[stuck], strict=True)]
    return [f"Stuck sensor: one value from {listed(spells)}."] if spells else []


def _weather(panel: Panel) -> Iterator[tuple[str, str]]:
    months = panel.calendar.month(panel.numbers)
    for column, name in enumerate(panel.names):
        for well, level, values in zip(panel.wells, panel.level, panel.drivers[..., column], strict=True):
            known, kind = values[~np.isnan(values)], roles.role(name)
            least, most = _YEARLY.get(kind, (-np.inf, np.inf))
            if len(known) >= 10 and not least <= (yearly := 12 * known.mean()) <= most:
                yield well, f"Implausible unit: {name} totals {yearly:.3g} mm a year. Declare its `unit`."
            if kind == "temperature" and len(known) and not -40 < known.mean() < 38:
                yield well, f"Implausible unit: {name} averages {known.mean():.0f} °C. Declare its `unit`."
            if kind == "rain" and _falls_with(values, level, months):
                yield well, "The level falls when it rains, as a depth would. If it is one, map it to `depth`."


def _notes(kind: str, found: list[tuple[str, str]], wells: int) -> list[Note]:
    """Turn wells and messages into notes. What holds for every well of a network is said once."""
    counts = Counter(message for _, message in found)
    said = [("" if counts[message] == wells > 1 else str(well), message) for well, message in found]
    return [Note("", well, kind, message) for well, message in dict.fromkeys(said)]


def _falls_with(rain: np.ndarray, level: np.ndarray, months: np.ndarray) -> bool:
    """Say whether unusually wet months bring unusual falls."""
    pairs = np.column_stack([rain[1:] + rain[:-1], np.diff(level)])
    known = ~np.isnan(pairs).any(1)
    if known.sum() < 30:
        return False
    pairs, season = pairs[known], np.eye(12)[months[1:][known]]
    wet, rise = (pairs - season @ (season.T @ pairs / season.sum(0).clip(1)[:, None])).T
    return bool(wet @ rise < -max(0.25, 2.5 / np.sqrt(len(wet))) * np.sqrt((wet @ wet) * (rise @ rise)))


def gaps(panel: Panel) -> list[Note]:
    """Report the steps, within each well's record, whose drivers are filled or scaled up."""
    found = []
    for well, level, drivers, scaled in zip(panel.wells, panel.level, panel.drivers, panel.scaled, strict=True):
        during = np.maximum.accumulate(~np.isnan(level))[:, None]
        kinds = {
            "is missing, and takes its calendar month's mean,": np.isnan(drivers),
            "is incomplete, and scaled up,": scaled,
        }
        for what, marked in kinds.items():
            for column in np.flatnonzero((marked & during).any(0) & ~np.isnan(drivers).all(0)):
                spans = panel.calendar.spans(panel.numbers[(marked & during)[:, column]])
                found.append((well, f"{panel.names[column]} {what} in {listed(spans, 4)}."))
    return _notes("repaired", found, len(panel.wells))
