"""What a measured column of a sheet means: level, depth or driver, in which unit, from which reference."""

from dataclasses import dataclass

import pandas as pd

from phreatic.tables import headers, quantities, roles, units
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.headers import Header
from phreatic.tables.options import Column
from phreatic.tables.sheet import Sheet


@dataclass
class Measures:
    sheet: Sheet
    depths: dict[str, float]  # filled in: each well that is given by depth, and its reference

    def fact(self, name: str, k: int, keys: pd.DataFrame) -> pd.Series:
        """Return a column that describes the wells, such as a coordinate or a reference."""
        return quantities.converted(name, self.sheet.headers[k].unit, keys.assign(value=self.sheet.numbers(k)))[0]

    def converted(self, table: pd.DataFrame, header: Header, column: Column) -> tuple[str, pd.Series]:
        """Return a column's final name and its values in our units."""
        name = header.name if header.name in ("level", "depth") else f"{header.name}_{header.rest}".rstrip("_")
        if name in ("level", "depth"):
            name, header = self._sense(header, column)
        with about(f"Column {header.text}"):
            values, unit = quantities.converted(name, header.unit, table.assign(value=table["value"] * column.factor))
            if (
                (name == "depth" or roles.role(name) == "pumping")
                and not column.name
                and column.factor == 1
                and values.max() <= 0 > values.min()
            ):
                remedy = (
                    "`level` if -20 means 20 m down, or to `depth` if the well is artesian"
                    if name == "depth"
                    else f"{{as: {name}, factor: -1}}"
                )
                raise DataError(f"every value is negative. Under `columns`, map it to {remedy}")
            if name == "depth":
                values = self._reference(table, column, header.unit) - values
        given = (
            f", from {header.unit.strip('()[] ')}"
            if header.unit and units.spelled(header.unit) != units.spelled(unit)
            else ""
        )
        self.sheet.note("read", f"{header.text} as {name}{f' ({unit}{given})' if unit else ''}.")
        return "level" if name == "depth" else name, values

    def _sense(self, header: Header, column: Column) -> tuple[str, Header]:
        """Return whether a column is a level or a depth, and its header with any unit that is only implied."""
        said, titles = f"{header.text} ({header.unit})", self.sheet.titles
        if not (column.unit or units.is_unit(header.unit)):
            stated = headers.unit_in(header.text) or ("" if headers.quantity_in(f"({header.unit})") else header.unit)
            header = header._replace(unit=stated or headers.unit_in(titles, title=True))
        if column.name or header.name == "depth" or headers.quantity_in(said) == "depth":
            return header.name if column.name else "depth", header
        if headers.quantity_in(titles, title=True) == "depth" and headers.words(header.text) in (
            "level",
            "water_level",
            "水位",
        ):
            raise DataError(
                f"The title speaks of depths, but the column is {header.text}. Map it to `depth` or `level` under `columns`."
            )
        return "level", header

    def _reference(self, table: pd.DataFrame, column: Column, unit: str) -> pd.Series:
        """Return the elevation that each depth hangs from, or zero where none is given."""
        wells, k = table["well"], self.sheet.find("reference")
        if isinstance(column.reference, dict):
            reference = wells.map(column.reference).astype(float)
            if reference.isna().any():
                raise DataError(f"`reference` gives nothing for {listed(wells[reference.isna()].unique())}")
        elif column.reference is None and k is not None and table.index.equals(self.sheet.rows.index):
            if units.spelled(unit or "m") != "m" and not self.sheet.headers[k].unit:
                raise DataError(
                    f"it is in {unit}, but {self.sheet.headers[k].text} has no unit. Declare that one's `unit` under `columns`"
                )
            given = self.fact("reference", k, table)
            reference = given.groupby(wells).ffill().groupby(wells).bfill()
        else:
            reference = pd.Series(column.reference, table.index, float)
        self.depths |= reference.groupby(wells).last().to_dict()
        return reference.fillna(0)
