"""Months, weeks and days as whole numbers, and readings at any interval brought onto them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

Step = Literal["month", "week", "day"]
DAYS = {"month": 30.4375, "week": 7.0, "day": 1.0}
ENOUGH = 0.8  # the share of a step that readings must cover for a total to be scaled up


def days_since_1970(dates: np.ndarray) -> np.ndarray:
    return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")


@dataclass(frozen=True)
class Calendar:
    """Numbers the steps from 1970. `weekday` is the first day of a week, with Monday as 0."""

    step: Step = "month"
    weekday: int = 0

    @classmethod
    def following(cls, step: Step, dates: pd.Series) -> "Calendar":
        """Start weeks on the day that weekly data is dated by, or else on Monday."""
        shares = dates.dt.day_of_week.value_counts(normalize=True) if step == "week" else pd.Series([1.0])
        return cls(step, int(shares.index[0]) if shares.iloc[0] > 0.5 else 0)

    @property
    def days(self) -> float:
        return DAYS[self.step]

    @property
    def year(self) -> float:
        """The number of steps in a year."""
        return 365.25 / self.days

    def number(self, dates: np.ndarray) -> np.ndarray:
        """Return the step that holds each date."""
        if self.step == "month":
            return dates.astype("datetime64[M]").astype(np.int64)
        days = dates.astype("datetime64[D]").astype(np.int64)
        return days if self.step == "day" else (days + 3 - self.weekday) // 7

    def date(self, numbers: np.ndarray) -> np.ndarray:
        """Return the first day of each step."""
        numbers = np.asarray(numbers * 7 - 3 + self.weekday if self.step == "week" else numbers)
        return numbers.astype("datetime64[M]" if self.step == "month" else "datetime64[D]").astype("datetime64[us]")

    def month(self, numbers: np.ndarray) -> np.ndarray:
        """Return each step's calendar month, with January as 0."""
        return numbers % 12 if self.step == "month" else self.date(numbers).astype("datetime64[M]").astype(int) % 12

    def season(self, numbers: np.ndarray) -> np.ndarray:
        """Return the sine and cosine of the time of year, on a new last axis."""
        angle = 2 * np.pi * ((numbers + 0.5) / self.year - 1 / 24)
        return np.stack([np.sin(angle), np.cos(angle)], axis=-1)

    def spans(self, numbers: np.ndarray) -> list[str]:
        """Spell ascending steps as runs, such as '2007-07 to 2007-12'."""
        runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
        ends = [np.datetime_as_string(self.date(run[[0, -1]]), "M" if self.step == "month" else "D") for run in runs]
        return [first if first == last else f"{first} to {last}" for first, last in ends]


def periods(dates: np.ndarray, usual: float) -> tuple[np.ndarray, np.ndarray]:
    """Return when the period that each ascending reading stands for starts and ends, in days since 1970.

    The interval is the local median, so a record may go from monthly to daily. A monthly, quarterly or yearly value
    covers its calendar period whichever day it is dated by; any other starts at its date. A lone reading covers
    `usual` days.
    """
    start = days_since_1970(dates)
    gaps = np.diff(start)
    if not len(gaps):
        interval = np.array([usual])
    elif np.ptp(gaps) <= 0.1 * gaps[0] or (gaps.min() >= 28 and gaps.max() <= 31):
        interval = np.full(len(start), np.median(gaps))
    else:
        around = pd.Series(gaps).rolling(9, center=True, min_periods=1).quantile(0.5, "lower").to_numpy()
        interval = np.append(around, around[-1])
    start = np.where(interval > 0.9, np.floor(start), start)
    # Readings a few days apart are daily ones with holes; those weeks apart cover the time up to the next.
    length = np.where(interval > 0.9, np.where(interval < 6.5, 1.0, interval), interval)
    following = np.append(np.diff(start), np.inf)
    end = start + np.where((interval >= 6.5) & (following <= length + 2), following, length)
    for months, low, high in (1, 27, 63), (3, 88, 93), (12, 360, 370):
        if (whole := (interval >= low) & (interval <= high)).any():
            first = (dates[whole].astype("datetime64[M]").astype(int) // months * months).astype("datetime64[M]")
            start[whole], end[whole] = (days_since_1970((first + k).astype("datetime64[D]")) for k in (0, months))
    start = np.maximum.accumulate(start)
    return start, np.minimum(end, np.append(start[1:], np.inf))


def resample(
    dates: np.ndarray, values: np.ndarray, edges: np.ndarray, total: bool, usual: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a driver's total or mean between the edges (days since 1970), and the share that readings covered."""
    start, end = periods(dates, usual)
    length = end - start
    knots = np.column_stack([start, end]).ravel()

    def within(amounts: np.ndarray) -> np.ndarray:
        running = np.concatenate([[0], np.cumsum(amounts)])
        return np.diff(np.interp(edges, knots, np.repeat(running, 2)[1:-1]))

    covered, offset = within(length), 0 if total else values[0]  # The offset keeps a constant exactly constant.
    share = np.round(covered / np.diff(edges), 6)
    amount = within(values if total else (values - offset) * length)
    usable = share >= ENOUGH if total else share > 0
    return np.where(usable, offset + amount / np.where(usable, share if total else covered, 1), np.nan), share
