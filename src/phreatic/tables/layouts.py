"""One sheet of levels or drivers as a long table, whether it is long, a column a well, or months across."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from phreatic.tables import dates, headers, numbers, roles, units
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.headers import Header
from phreatic.tables.measures import Measures
from phreatic.tables.options import Column, File
from phreatic.tables.panel import checked
from phreatic.tables.reading import Note
from phreatic.tables.sheet import SUMMARY, Sheet

SHARED = ""  # the well of rows that name none
_recognise = partial(headers.recognised, keys=headers.LEVEL_KEYS, values=headers.LEVEL_VALUES)
_ABOUT_A_LEVEL = re.compile(
    r"(^|_)(flags?|qc|quality|status|code|id|error|err|sd|std|min|max|accuracy|change|method|type|unit)(_|$)"
)
_TRACE = ["t", "tr", "trace", "微量"]


@dataclass
class Part:
    """What one file gives: tables of well, date and values, facts about wells, and notes."""

    file: str
    tables: list[pd.DataFrame] = field(default_factory=list)
    #: A row a well: x, y, and for levels given as depths, the reference that they hang from (NaN if it is not known).
    places: pd.DataFrame = field(default_factory=pd.DataFrame)
    depths: dict[str, float] = field(default_factory=dict)
    guessed: bool = False  # whether unrecognised columns were taken for wells
    notes: list[Note] = field(default_factory=list)


def read(path: Path, options: File, wells_across: bool = True) -> Part:
    with about(path):
        return _Reader(Sheet.open(path, options, _recognise), wells_across).part


class _Reader:
    def __init__(self, sheet: Sheet, wells_across: bool) -> None:
        self.sheet, self.part = sheet, Part(sheet.path.name, notes=sheet.notes)
        self.measures = Measures(sheet, self.part.depths)
        keys = set(headers.LEVEL_KEYS.values())
        self.measured = [
            k
            for k, header in enumerate(sheet.headers)
            if not (header.known and header.name in keys) and header.name != "ignore"
        ]
        months = {k: month for k in self.measured if (month := dates.month_number(sheet.headers[k].text))}
        if sheet.find("year") is not None and sheet.find("month") is None and len(set(months.values())) == 12:
            self._months_across(months)
        elif (when := self._when()) is not None:
            self._series(when, wells_across)
        elif sheet.find("well") is not None and (sheet.find("x") is not None or sheet.find("reference") is not None):
            self.keys = pd.DataFrame({"well": self._wells()})
        else:
            raise DataError(
                f"No date column was recognised among {sheet.names()}. Map one under `columns`, such as {{Peildatum: date}}, "
                "or name the columns under `header` if the table has no header line."
            )
        places = {
            name: self.measures.fact(name, k, self.keys)
            for name in ("x", "y", "reference")
            if (k := sheet.find(name)) is not None
        }
        self.part.places = (
            pd.DataFrame(places, self.keys.index).groupby(self.keys["well"]).last() if places else pd.DataFrame()
        )

    def _when(self) -> pd.Series | None:
        """Return each row's date, from one column or from several."""
        sheet = self.sheet
        date, time, year, month, day = (sheet.find(name) for name in ("date", "time", "year", "month", "day"))
        if date is None and year is not None and month is not None:
            whole = [
                pd.to_numeric(sheet.text(k).str.rstrip("年日"), errors="coerce") if k is not None else 1
                for k in (year, day)
            ]
            names = sheet.text(month)
            when = dates.from_parts(
                whole[0], names.map({name: dates.month_number(name) for name in names.unique()}), whole[1]
            )
            source = [k for k in (year, month, day) if k is not None]
        else:
            unnamed = 0 if not sheet.headers[0].text else None  # as pandas writes an index
            if (column := next((k for k in (date, time, month, day, unnamed) if k is not None), None)) is None:
                return None
            when, source = sheet.dates(column), [column]
        if time is not None and time not in source:
            clock = dates.time_of_day(numbers.tidied(sheet.rows[time]))
            when = when.where(when != when.dt.normalize(), when + clock)
        self.measured = [k for k in self.measured if k not in source]
        sheet.drop_remarks(self.measured, when.notna())
        if (when := when[sheet.rows.index]).isna().any():
            line = when.isna().idxmax()
            spelled = " ".join(sheet.text(k)[line] for k in source)
            raise DataError(
                f"Line {line} has '{spelled}' for its date. Correct it, or set `date_format`, such as '%d %b %Y'."
            )
        return when

    def _wells(self) -> pd.Series | str:
        if named := self.sheet.options.well:
            return named.replace("{file}", self.sheet.path.stem)
        if (k := self.sheet.find("well")) is None:
            return SHARED
        if ((wells := self.sheet.labels(k)) == "").any():
            raise DataError(
                f"Line {(wells == '').idxmax()} names no well. Fill it in, or set `well` if the file is about one."
            )
        return wells

    def _cells(self, own: Header | None = None) -> tuple[Header, Column]:
        """Return what cells under wells or months hold: as declared, or as their header or the title says."""
        column, titles = self.sheet.options.values or Column(), self.sheet.titles
        text = f"{own.text} ({own.unit})" if own else ""
        name = column.name or headers.quantity_in(text) or headers.quantity_in(titles, title=True)
        unit = (
            column.unit
            or (own.unit if own and units.is_unit(own.unit) else "")
            or headers.unit_in(text)
            or headers.unit_in(titles, title=True)
        )
        if not name and unit and units.spelled(unit) not in ("m", "cm", "ft"):
            raise DataError(
                f"Its columns are in {unit}, which is no usual unit for levels. Say what they hold with `values`, or map them under `columns`."
            )
        return _recognise(name or "level")._replace(
            text=own.text if own else "The cells", known=True, unit=unit
        ), column

    def _months_across(self, months: dict[int, int]) -> None:
        sheet, year = self.sheet, self.sheet.find("year") or 0
        years = pd.to_numeric(sheet.text(year).str.removesuffix("年"), errors="coerce")
        sheet.drop_remarks(list(months), years.notna())
        years = years[sheet.rows.index]
        if (wrong := dates.from_parts(years, 1, 1).isna()).any():
            raise DataError(
                f"Line {wrong.idxmax()} has '{sheet.text(year)[wrong.idxmax()]}' for its year. Write four digits."
            )
        order = list(months.values())
        wraps = order[0] > 1 and all((b - a) % 12 == 1 for a, b in zip(order, order[1:], strict=False))
        if wraps and not re.search("water|hydro|水文", sheet.headers[year].text.lower()):
            raise DataError(
                "Its months run over New Year. Head the first column 'Water year' if it gives the year in which each row ends."
            )
        self.keys = pd.DataFrame({"well": self._wells()}, sheet.rows.index)
        parts = [
            self.keys.assign(
                date=dates.from_parts(years - (wraps and month >= order[0]), month, 1), value=sheet.numbers(k)
            )
            for k, month in months.items()
        ]
        self._add_stacked(parts, *self._cells())
        self._leave([k for k in self.measured if k not in months], "it is not a month")

    def _series(self, when: pd.Series, wells_across: bool) -> None:
        sheet = self.sheet
        self.keys = pd.DataFrame({"well": self._wells(), "date": when})
        levels = self._levels()
        drivers = [k for k in self.measured if sheet.headers[k].name not in ("level", "depth")]
        others = {
            k: values
            for k in drivers
            if not sheet.headers[k].known
            and sheet.headers[k].text
            and (values := sheet.numbers(k, optional=True)) is not None
        }
        nameless = (self.keys["well"] == SHARED).all()
        across = sheet.options.values is not None or (
            wells_across and nameless and not levels and len(others) > 1 and not sheet.options.columns
        )
        if across:
            wells = [
                k
                for k in others
                if not re.fullmatch(rf"{SUMMARY}|(flag|qc|quality|index|unnamed).*|序号|no", sheet.headers[k].name)
            ]
            for k in wells:
                well = headers.well_in(sheet.headers[k].text)
                self._add_stacked([self.keys.assign(well=well, value=others[k])], *self._cells(sheet.headers[k]))
            self._leave([k for k in others if k not in wells], "it is not a well")
            drivers, self.part.guessed = [k for k in drivers if k not in others], not sheet.options.values
        table = self.keys.copy()
        for k in levels:
            header, column = sheet.headers[k], sheet.declared(k) or Column()
            if len(levels) > 1 or column.well:
                spelled = re.search(header.rest.replace("_", r"[\W_]+"), header.text, re.IGNORECASE)
                well = column.well or header.well or (spelled[0] if header.rest and spelled else header.text)
                self._add_stacked([self.keys.assign(well=well, value=sheet.numbers(k))], header, column)
            else:
                table["level"] = self.measures.converted(self.keys.assign(value=sheet.numbers(k)), header, column)[1]
        for k in drivers:
            self._driver(k, others.get(k), table)
        if table.shape[1] > 2:
            self.part.tables.append(checked(table, ("date",), "It"))
        if not self.part.tables:
            raise DataError(f"No level or driver was recognised among {sheet.names()}. Map them under `columns`.")

    def _levels(self) -> list[int]:
        """Choose the columns of levels: declared before recognised, heads before depths, plain before qualified."""
        sheet = self.sheet
        having = [k for k in self.measured if sheet.headers[k].name in ("level", "depth") and sheet.headers[k].known]
        rank = {
            k: (
                not sheet.declared(k),
                bool(sheet.headers[k].rest) and not sheet.declared(k),
                sheet.headers[k].name == "depth" and not sheet.declared(k),
            )
            for k in having
            if sheet.declared(k) or not _ABOUT_A_LEVEL.search(sheet.headers[k].rest)
        }
        chosen = [k for k in rank if rank[k] == min(rank.values())]
        separate = (
            all(sheet.headers[k].rest or sheet.declared(k) for k in chosen) and (self.keys["well"] == SHARED).all()
        )
        if len(chosen) > 1 and not separate:
            raise DataError(
                f"{listed(sheet.headers[k].text for k in chosen)} could each be the level. Map the right one to `level` under `columns`."
            )
        self._leave([k for k in having if k not in chosen], "it is not the level that is forecast")
        return chosen

    def _driver(self, k: int, values: pd.Series | None, table: pd.DataFrame) -> None:
        sheet, header = self.sheet, self.sheet.headers[k]
        if not sheet.declared(k) and (why := self._no_driver(header, values)):
            return self._leave([k], why)
        if header.known or values is None:
            cells = sheet.rows[k]
            trace = (
                numbers.tidied(cells).isin(_TRACE) if header.name == "rain" and cells.dtype.kind not in "fiu" else None
            )
            values = sheet.numbers(k, cells if trace is None else cells.mask(trace, "0"))
        if header.name == "pumping" and header.rest == "volume":
            header = header._replace(rest="", unit=header.unit or "m3")
        name, values = self.measures.converted(self.keys.assign(value=values), header, sheet.declared(k) or Column())
        if name in table:
            raise DataError(
                f"Two columns hold {name}; the second is {header.text}. Map it to `{name}_2` or `ignore` under `columns`."
            )
        if not roles.drivers([name]):
            raise DataError(f"'{name}' reads as a flag, identifier or level. Map {header.text} to another name.")
        table[name] = values

    def _no_driver(self, header: Header, values: pd.Series | None) -> str:
        if not roles.drivers([f"{header.name}_{header.rest}".rstrip("_")]) or re.search(
            "序号|编号|标志|质量|代码", header.name
        ):
            return "it looks like a flag or an identifier"
        if header.known:
            return ""
        if values is None:
            return "it is not numbers"
        if any(column.name for column in self.sheet.options.columns.values()):
            return "it is neither recognised nor mapped"
        if values.groupby(self.keys["well"]).nunique().max() <= 1 and len(values) > self.keys["well"].nunique() + 2:
            return "it never changes"
        if (
            len(values) > 5
            and (values.dropna() % 1 == 0).all()
            and (values.nunique() <= 4 or (values.diff() == 1).mean() > 0.9)
        ):
            return "it looks like a flag or a row number"
        return ""

    def _leave(self, columns: list[int], why: str) -> None:
        for k in columns:
            self.sheet.note(
                "left out", f"Column {self.sheet.headers[k].text or k + 1}: {why}. Map it under `columns` to use it."
            )

    def _add_stacked(self, parts: list[pd.DataFrame], header: Header, column: Column) -> None:
        table = pd.concat(parts)
        name, values = self.measures.converted(table.reset_index(drop=True), header, column)
        self.part.tables.append(
            checked(table.drop(columns="value").assign(**{name: values.to_numpy()}), ("date",), "It")
        )
