"""Bringing a measured column to metres of head, millimetres a row, cubic metres a day or degrees Celsius."""

import numpy as np
import pandas as pd

from phreatic.tables import roles, units
from phreatic.tables.errors import DataError
from phreatic.tables.steps import periods


def _days(table: pd.DataFrame) -> pd.Series:
    """Return the length in days of the period that each value stands for."""
    times = table.dropna(subset="value")[["well", "date"]]
    distinct = times.drop_duplicates().sort_values(["well", "date"])
    spans = [periods(rows.to_numpy(), 30.4375) for _, rows in distinct.groupby("well")["date"]]
    distinct["days"] = np.concatenate([np.empty(0), *(end - start for start, end in spans)])
    return times.merge(distinct, "left")["days"].set_axis(times.index)


def converted(name: str, unit: str, table: pd.DataFrame) -> tuple[pd.Series, str]:
    """Return the values of a table of well, date and value in our unit for `name`, and that unit."""
    values, spelled, kind = table["value"], units.spelled(unit), roles.role(name)
    amount, _, period = spelled.partition("/")
    if name in ("level", "depth", "reference"):
        return values * _size(units.LENGTHS, spelled or "m", unit), "m"
    if kind in ("rain", "evaporation"):
        values = values * (1000 * _size(units.LENGTHS, amount or "mm", unit))
        if period:
            days = _days(table) * _size(units.PER_DAY, period, unit)
            values = values * days.mask(days.between(0.9, 1.1), 1)  # 'mm/month' on monthly rows is the month's total.
        return values, "mm a row"
    if kind == "pumping":
        values = values * _size(units.VOLUMES, amount or "m3", unit)
        if amount and period in ("", "month", "year"):
            days, nominal = _days(table), 1 / units.PER_DAY.get(period, np.nan)
            return values / (days.where((days / nominal).between(0.9, 1.1), nominal) if period else days), "m3/d"
        return values * _size(units.PER_DAY, period or "d", unit), "m3/d"
    if name.startswith("temperature") and spelled:
        if spelled not in units.TEMPERATURES:
            raise DataError(f"the unit '{unit}' is not one of C, F and K. Declare its `unit` under `columns`")
        scale, shift = units.TEMPERATURES[spelled]
        return values * scale + shift, "°C"
    return values, unit


def _size(sizes: dict[str, float], spelled: str, unit: str) -> float:
    if spelled not in sizes:
        raise DataError(
            f"the unit '{unit}' is not understood here (known: {', '.join(sizes)}). Declare its `unit` under `columns`"
        )
    return sizes[spelled]
