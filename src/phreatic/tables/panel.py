"""A levels table as dense arrays, a row a well and a column a step."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from phreatic.tables import roles
from phreatic.tables.errors import DataError, listed
from phreatic.tables.steps import Calendar, days_since_1970, resample

ONLY_WELL = "well"  # the name given where a table has no well column
MOST_YEARS = 250
MOST_CELLS = 200_000_000


def checked(table: pd.DataFrame, needs: tuple[str, ...] = ("date", "level"), what: str = "The table") -> pd.DataFrame:
    """Return well, date, level and the drivers, typed and sorted, with repeated readings counted once."""
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"{what} must be a pandas DataFrame, not {type(table).__name__}; read_levels makes one.")
    table = table.rename(columns=str)
    if "date" not in table and isinstance(table.index, pd.DatetimeIndex):
        table = table.reset_index(names="date")
    if missing := [name for name in needs if name not in table]:
        raise DataError(f"{what} has no column {listed(missing)}; it has {listed(table.columns, 20)}.")
    if table.columns.has_duplicates:
        raise DataError(f"{what} has two columns named {table.columns[table.columns.duplicated()][0]}. Rename one.")
    if table.empty:
        raise DataError(f"{what} has no rows.")
    if "well" in table and table["well"].isna().any():
        raise DataError(f"{what} has no well name in row {table.index[table['well'].isna()][0]}.")
    columns = {"well": table["well"].astype(str) if "well" in table else ONLY_WELL, "date": _dates(table, what)}
    for name in [*(["level"] if "level" in table else []), *roles.drivers(table.columns)]:
        numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
        wrong = table[name].notna() & ~np.isfinite(numbers)
        described = name != "level" and roles.role(name) == "other"
        if described and (table[name].dtype.kind in "bMm" or (wrong.any() and numbers.isna().all())):
            continue
        if wrong.any():
            row = int(wrong.argmax())
            raise DataError(
                f"{what} has '{table[name].iloc[row]}' for {name} in row {table.index[row]}. "
                "Give a finite number, or leave it empty."
            )
        columns[name] = numbers
    return _once(pd.DataFrame(columns).sort_values(["well", "date"], kind="stable"), what)


def _dates(table: pd.DataFrame, what: str) -> pd.Series:
    dates = table["date"]
    if dates.dtype.kind != "M":
        dates = pd.to_datetime(dates.astype(str), format="ISO8601", errors="coerce")
    if dates.isna().any():
        row = int(dates.isna().argmax())
        raise DataError(
            f"{what} has '{table['date'].iloc[row]}' for date in row {table.index[row]}. Write dates as 2020-01-31."
        )
    if dates.max().year - dates.min().year > MOST_YEARS:
        raise DataError(
            f"{what} runs from {dates.min().date()} (row {dates.idxmin()}) to {dates.max().date()} "
            f"(row {dates.idxmax()}), past the limit of {MOST_YEARS} years. Is a year mistyped?"
        )
    return dates.dt.tz_localize(None).astype("datetime64[us]")


def _once(table: pd.DataFrame, what: str) -> pd.DataFrame:
    """Merge rows of one well and time, unless they disagree."""
    repeated = table.duplicated(["well", "date"], keep=False)
    if not repeated.any():
        return table.reset_index(drop=True)
    groups = table[repeated].groupby(["well", "date"])
    lowest = groups.min()
    clash = (groups.max() > lowest).stack()
    if clash.any():
        well, date, name = clash.idxmax()
        rows = groups.get_group((well, date))[name].dropna().drop_duplicates()
        said = " but ".join(f"{value:g} in row {row}" for row, value in rows.iloc[:2].items())
        remedy = (
            "Keep one"
            if well not in ("", ONLY_WELL)
            else "Keep one, or add a well column if they are of different wells"
        )
        raise DataError(
            f"{what} gives {name}{f' for {well}' if well else ''} on {str(date).removesuffix(' 00:00:00')} as {said}. {remedy}."
        )
    return pd.concat([table[~repeated], lowest.reset_index()]).sort_values(["well", "date"], ignore_index=True)


@dataclass(frozen=True)
class Panel:
    """Levels [wells, steps] and drivers [wells, steps, names] in physical units, with NaN for gaps."""

    calendar: Calendar
    start: int
    wells: list[str]
    names: list[str]
    level: np.ndarray
    drivers: np.ndarray
    scaled: np.ndarray  # totals that were scaled up from an incomplete step

    @classmethod
    def of(cls, table: pd.DataFrame, calendar: Calendar, names: list[str] | None = None) -> "Panel":
        """Bring a checked table onto a calendar: totals for rain and evaporation, means for the rest."""
        names = roles.drivers(table.columns) if names is None else names
        dates = table["date"].to_numpy()
        codes, wells = pd.factorize(table["well"])
        numbers = calendar.number(dates)
        start, steps = int(numbers.min()), int(np.ptp(numbers)) + 1
        if len(wells) * steps * (1 + len(names)) > MOST_CELLS:
            raise DataError(
                f"{len(wells):,} wells by {steps:,} {calendar.step}s by {1 + len(names)} columns is past the limit of "
                f"{MOST_CELLS:,} values. Use a longer step, or split the network."
            )
        level = np.full(len(wells) * steps, np.nan)
        if "level" in table:
            means = table["level"].groupby(codes * steps + numbers - start).mean()
            level[means.index] = means
        drivers = np.full((len(wells), steps, len(names)), np.nan)
        scaled = np.zeros(drivers.shape, bool)
        edges = calendar.date(start + np.arange(steps + 1))
        bounds = np.searchsorted(codes, np.arange(len(wells) + 1))
        on_step = dates == edges[numbers - start]
        for column, name in enumerate(names):
            values = table[name].to_numpy() if name in table else np.full(len(table), np.nan)
            for well, (first, last) in enumerate(zip(bounds, bounds[1:], strict=False)):
                rows = first + np.flatnonzero(~np.isnan(values[first:last]))
                if not len(rows):
                    continue
                at = numbers[rows] - start
                gaps = np.diff(at, prepend=at[0] - 1)
                if on_step[rows].all() and gaps.mean() < 2 and gaps.max() <= max(1, 27 / calendar.days):
                    drivers[well, at, column] = values[rows]
                    continue
                total = roles.is_total(name)
                result, share = resample(dates[rows], values[rows], days_since_1970(edges), total, calendar.days)
                drivers[well, :, column], scaled[well, :, column] = result, total & (share < 1) & ~np.isnan(result)
        return cls(calendar, start, wells.tolist(), names, level.reshape(-1, steps), drivers, scaled)

    @property
    def numbers(self) -> np.ndarray:
        return self.start + np.arange(self.level.shape[1])

    def take(self, wells: np.ndarray | slice = slice(None), steps: int | None = None) -> "Panel":
        """Keep some wells, by position, and the first steps."""
        return replace(
            self,
            wells=np.array(self.wells, object)[wells].tolist(),
            level=self.level[wells, :steps],
            drivers=self.drivers[wells, :steps],
            scaled=self.scaled[wells, :steps],
        )

    def table(self) -> pd.DataFrame:
        """Return a row a well and step."""
        keys = pd.MultiIndex.from_product([self.wells, self.calendar.date(self.numbers)], names=roles.KEYS)
        values = np.concatenate([self.level[..., None], self.drivers], axis=-1).reshape(len(keys), -1)
        return pd.DataFrame(values, keys, ["level", *self.names]).reset_index()
