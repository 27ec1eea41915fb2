"""Dates however they are spelled. Day and month are never guessed."""

import re
from datetime import date

import numpy as np
import pandas as pd

from phreatic.tables.errors import DataError
from phreatic.tables.headers import folded
from phreatic.tables.numbers import as_text, tidied

_MONTHS = [
    "january januar jänner januari janvier enero 一月", "february februar februari février febrero 二月",
    "march märz mrz mär maart mrt mars marzo 三月", "april avril abril 四月", "may mai mei mayo 五月", "june juni juin junio 六月",
    "july juli juillet julio 七月", "august augustus août agosto 八月", "september septembre septiembre 九月",
    "october oktober octobre octubre 十月", "november novembre noviembre 十一月", "december dezember décembre diciembre 十二月",
]  # fmt: skip
_NAMED = {
    name[:cut]: k
    for k, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for cut in (3, 4, 20)
    if name[:cut] != "jui"
}
_ISO = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_CLOCK = r"(?:[ t,]+|^)(\d{1,2}):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?(?:\d\d)?)?$"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,. ]+"


def month_number(text: str) -> int | None:
    """Return the month that a name or number such as 'Jan', '1' or '1月' stands for."""
    text = folded(text).rstrip(".")
    number = text.removesuffix("月")
    return _NAMED.get(text) or (int(number) if number.isdecimal() and 1 <= int(number) <= 12 else None)


def from_parts(year: pd.Series, month: pd.Series | int, day: pd.Series | int) -> pd.Series:
    """Return dates from numbers, with NaT for those that do not exist."""
    parts = pd.DataFrame({"year": year, "month": month, "day": day}).astype(float)
    sound = (
        parts["year"].between(1000, 9999)
        & parts["month"].between(1, 12)
        & parts["day"].between(1, 31)
        & (parts % 1 == 0).all(axis=1)
    )
    return pd.to_datetime(parts.where(sound), errors="coerce").astype("datetime64[us]")


def time_of_day(text: pd.Series) -> pd.Series:
    """Return the clock time at the end of each text: zero where there is none, NaT where it is impossible."""
    codes, distinct = pd.factorize(text.str.replace(f"^.*?({_CLOCK})|^.*$", r"\1", regex=True))
    clock = pd.Series(distinct, dtype="str").str.extract(_CLOCK)
    hour, minute, second = (clock[k].astype(float).fillna(0) for k in range(3))
    hour = hour.where(clock[3].isna(), hour % 12 + 12 * (clock[3] == "pm"))
    seconds = (3600 * hour + 60 * minute + second).where((hour <= 24) & (minute < 60) & (second < 61))
    return pd.Series(pd.to_timedelta(seconds, "s").to_numpy()[codes], text.index)


def parsed(cells: pd.Series, dayfirst: bool | None = None, spelling: str | None = None) -> pd.Series:
    """Return local dates and times, with NaT for cells that are no date."""
    if cells.dtype.kind == "M":
        return cells.dt.tz_localize(None).astype("datetime64[us]")
    text = tidied(cells)
    standard = text.str.fullmatch(_ISO) & (spelling is None or cells.dtype == object)
    dates = pd.to_datetime(text.where(standard).str.upper(), format="ISO8601", errors="coerce").astype("datetime64[us]")
    rest = text[dates.isna() & (text != "")]
    if spelling:
        try:
            return dates.fillna(
                pd.to_datetime(as_text(cells)[rest.index], format=spelling, errors="coerce").dt.tz_localize(None)
            )
        except ValueError as error:
            raise DataError(f"`date_format` cannot be used: {error}") from None
    if rest.empty:
        return dates
    days = rest.str.replace(_CLOCK, "", regex=True).str.replace(_WEEKDAY, "", regex=True)
    # As a number, 2001.10 has become 2001.1. Only a month such as 2001.09 shows that this is not January.
    if days.str.fullmatch(r"\d{4}\.0[1-9]").any():
        days = days.str.replace(r"^(\d{4}\.1)$", r"\g<1>0", regex=True)
    elif cells.dtype == object:
        days = days.mask(days.str.fullmatch(r"\d{4}\.\d+") & cells[rest.index].map(type).eq(float), "?")
    distinct = days.drop_duplicates()
    found = _days(distinct, dayfirst).to_numpy()[pd.Index(distinct).get_indexer(days)]
    return dates.fillna(time_of_day(rest) + found).astype("datetime64[us]")


def _days(text: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Read distinct days, all of one column."""
    rows = [_fields(one) for one in text.tolist()]
    table = pd.DataFrame(rows, text.index, ["year", "month", "day", "either"], float)
    either = table["either"] == 1
    if either.any() and not _day_is_first(table[either], text[either], dayfirst):
        table.loc[either, ["month", "day"]] = table.loc[either, ["day", "month"]].to_numpy()
    serial = text.where(text.str.fullmatch(r"[1-7]\d{4}(?:\.\d+)?")).astype(float)  # a spreadsheet's count of days
    counted = (pd.Timestamp("1899-12-30") + pd.to_timedelta(serial, "D")).dt.round("s")
    return from_parts(table["year"], table["month"], table["day"]).fillna(counted)


def _fields(text: str) -> tuple[int | None, int | None, int | None, bool]:
    """Return year, month, day, and whether the last two may be the other way round."""
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)?", text):
        return int(compact[1]), int(compact[2]), int(compact[3] or 1), False
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"[年月日]|(?<=\d)(?:st|nd|rd|th)\b| de ", " ", text))
    digits = [part for part in parts if part.isdecimal() and len(part) < 5]
    names = [_NAMED[part] for part in parts if part in _NAMED]
    if len(digits) + len(names) != len(parts) or len(parts) not in (2, 3) or len(names) > 1:
        return None, None, None, False
    year_first = len(digits[0]) == 4
    year = digits.pop(0 if year_first else -1)
    if len(year) not in (2, 4) or (len(year) == 2 and len(parts) == 2 and not names):
        return None, None, None, False
    full = int(year) if len(year) == 4 else 2000 + int(year) - 100 * (2000 + int(year) > date.today().year + 10)
    numbers = names + [int(part) for part in digits]
    either = not names and not year_first and len(numbers) == 2
    month, day = numbers[::-1] if either else [*numbers, 1][:2]
    return full, month, day, either


def _day_is_first(table: pd.DataFrame, text: pd.Series, dayfirst: bool | None) -> bool:
    if dayfirst is not None:
        return dayfirst
    proofs = [text[table[field] > 12] for field in ("day", "month")]
    if len(proofs[0]) and len(proofs[1]):
        one, other = (f"line {proof.index[0]} has '{proof.iloc[0]}'" for proof in proofs)
        raise DataError(f"{one} with the day first, but {other} with the month first. Correct one")
    if len(proofs[0]) or len(proofs[1]):
        return bool(len(proofs[0]))
    if text.str.contains(".", regex=False).all() or np.array_equal(table["day"], table["month"]):
        return True  # Only day-first countries write dates with dots.
    for steady, running in ("day", "month"), ("month", "day"):
        # The 1st of every month, year after year; the alternative is 1 to 12 January and nothing else.
        if table[steady].nunique() == 1 and table[running].nunique() == 12 and table["year"].nunique() > 1:
            return steady == "day"
    example = text[table["day"] != table["month"]]
    raise DataError(
        f"line {example.index[0]} has '{example.iloc[0]}', which may have the day or the month first. Set `dayfirst` to true or false"
    )
