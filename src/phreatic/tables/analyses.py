"""One sheet of water analyses, a row a sample, as mg/L."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from phreatic.tables import headers, ions, numbers, roles, units
from phreatic.tables.errors import DataError, listed
from phreatic.tables.options import Column
from phreatic.tables.sheet import Sheet

#: What a laboratory lists beside its samples.
LIMITS = r".*(?:检出限|检测限|限值|标准值|类标准|最低检|(?:detection|reporting) limit|limit of|guideline).*|lo[dqr]|mdl|limit"
_UNDETECTED = [
    "not detected",
    *"nd n.d. n.d bdl b.d.l. bd <dl <lod <loq <mdl lod n.n. tr trace 未检出 低于检出限 痕量".split(),
]
_SIGNATURE = r"(?:(?:化验|分析|检测|测试|观测|记录|制表|编制|填表|校核|审核|批准|签发|负责)[人员者]?|(?:\w+ed by)|analyst|signature) ?:.*"
_MEASURED = {*ions.SPECIES, "alkalinity"}
_UNIT = r"(?:mg|meq|mmol) ?[/·] ?l(?:-1)?"
_BEST_FIRST = ["", "mg/l", "meq/l"]  # Laboratories count mmol in ions or in charges.


def is_ion(header: headers.Header) -> bool:
    return header.known and header.name in _MEASURED


def table_of(sheet: Sheet) -> pd.DataFrame:
    """Return sample, the other descriptions, the ions and any other measurements."""
    sheet.trim()
    chemistry = [k for k, header in enumerate(sheet.headers) if is_ion(header)]
    if len({sheet.headers[k].name for k in chemistry}) < 3:
        raise DataError(
            f"The major ions were not recognised among {sheet.names()}. Map them under `columns` to {', '.join(ions.IONS)}."
        )
    for k in 0, *chemistry:
        sheet.drop(sheet.matching(k, _SIGNATURE), "signatures")
    if (again := sheet.text(chemistry[0]).str.startswith(sheet.headers[chemistry[0]].text[:2])).any():
        raise DataError(f"Line {again.idxmax()} starts a table with other headers. Move it to a sheet of its own.")
    sheet.drop_remarks(chemistry, sum(sheet.text(k) != "" for k in chemistry) > 1)
    for k in {0, sheet.find("sample") or 0}:
        sheet.drop(sheet.matching(k, LIMITS), "detection and legal limits")
    return _table(sheet) if (unit := sheet.find("unit")) is None else _by_unit(sheet, unit)


def _by_unit(sheet: Sheet, k: int) -> pd.DataFrame:
    """Read rows that each state their unit. Of a sample given in several, the best is taken."""
    stated, named = sheet.text(k), sheet.find("sample")
    names = stated.index.to_series() if named is None else sheet.text(named).replace("", None).ffill()
    rank = stated.map({text: _rank(text) for text in stated.unique()})
    sheet.drop((rank > rank.groupby(names).transform("min")) | (rank > len(_BEST_FIRST)), "the same in other units")
    if named is not None:
        sheet.rows[named] = names
    parts = [
        _table(replace(sheet, rows=rows, options=sheet.options.model_copy(update={"unit": unit} if unit else {})))
        for unit, rows in sheet.rows.groupby(stated, sort=False)
    ]
    return pd.concat(parts).loc[sheet.rows.index]


def _rank(unit: str) -> int:
    unit = units.spelled(unit)
    if unit in _BEST_FIRST:
        return max(_BEST_FIRST.index(unit), 1)
    return len(_BEST_FIRST) + (unit == "%")


def _table(sheet: Sheet) -> pd.DataFrame:
    table = pd.DataFrame({"sample": ""}, sheet.rows.index)
    below, twice = pd.Series("", table.index), []
    amounts: dict[str, tuple[pd.Series, str]] = {}
    for k, header in enumerate(sheet.headers):
        chosen = sheet.find(header.name) if header.name not in _MEASURED else _preferred(sheet, header.name)
        if header.name == "ignore" or (header.known and header.name == "unit"):
            continue
        if header.known and k != chosen:
            twice.append(header.text)
        elif header.known and header.name == "date":
            table["date"] = sheet.dates(k)
            if (wrong := table["date"].isna() & ~numbers.tidied(sheet.rows[k]).isin(numbers.MISSING)).any():
                raise DataError(
                    f"Line {wrong.idxmax()} has '{sheet.text(k)[wrong.idxmax()]}' for its date. Correct it, or set `date_format`."
                )
        elif header.known and header.name in ions.DESCRIPTIONS:
            labels = sheet.labels(k)
            table[header.name] = (
                labels
                if header.name == "sample"
                else labels.mask(labels.str.lower().isin(["", "?", "-", "n/a", "na", "nan", "unknown", "未知", "待判"]))
            )
            sheet.note("read", f"{header.text} as {header.name}.")
        elif (measured := _measured(sheet, k)) is None:
            sheet.note(
                "left out", f"Column {header.text or k + 1}: it is not a measurement. Map it under `columns` to use it."
            )
        elif header.name in _MEASURED:
            amounts[header.name] = _concentration(sheet, k, measured[0])
            below += measured[1] if header.name not in ions.MINOR else ""
        else:
            table[header.name] = measured[0]
    if twice:
        sheet.note("left out", f"Column {listed(twice)}: the same is read from another column.")
    table = table.assign(**_milligrams(sheet, amounts))
    if (below != "").any():
        table["below_detection"] = below.str.removesuffix("; ")
    _refuse_equivalents(sheet, table)
    return table


def _preferred(sheet: Sheet, name: str) -> int | None:
    """Of an ion given in several units, take mg/L."""
    having = [k for k, header in enumerate(sheet.headers) if header.known and header.name == name]
    ranks = {k: (not sheet.declared(k), _rank(sheet.headers[k].unit)) for k in having}
    best = [k for k in having if ranks[k] == min(ranks.values())]
    if len(best) > 1 and ranks[best[0]][1] == 1:
        raise DataError(
            f"{listed(sheet.headers[k].text for k in best)} all hold {name}. Keep one, or map the others to `ignore`."
        )
    return best[0] if best else None


def _measured(sheet: Sheet, k: int) -> tuple[pd.Series, pd.Series] | None:
    """Return a column's values, and the rule applied to each one below detection."""
    header, cells = sheet.headers[k], sheet.rows[k]
    if not header.known and not (header.text and roles.drivers([header.name])):
        return None
    text = numbers.tidied(cells)
    undetected = text.str.replace("< ", "<").isin(_UNDETECTED)
    # '0.05L' is the Chinese standard's '<0.05'.
    limited = text.str.fullmatch(r"[<≤]=? ?[\d.,]+|[\d.,]+ ?\(?l\)?") & ~undetected
    if (undetected | limited).any():
        cells = cells.astype(object).mask(limited, text.str.strip("<≤= l()")).mask(undetected, "0")
    if (values := sheet.numbers(k, cells, optional=not header.known)) is None:
        return None
    rules = pd.Series("", cells.index).mask(
        limited, f"{header.name} " + sheet.text(k) + " is taken as half that limit; "
    )
    rules = rules.mask(undetected, f"{header.name} " + sheet.text(k) + " is taken as zero; ")
    if (marked := limited | undetected).any():
        sheet.note(
            "repaired",
            f"{header.text} is below detection in line {listed(cells.index[marked])}: half the limit, or zero where none is stated.",
        )
    return values.mask(limited, values / 2) * (sheet.declared(k) or Column()).factor, rules


def _stated(sheet: Sheet, k: int) -> str:
    """Return an ion's unit from its header, the settings, the titles or a footnote about units; or nothing."""
    footnotes = re.findall(r"(?:单位|units?\b| in )[^。;]*", headers.folded(sheet.remarks))
    found = re.findall(_UNIT, headers.folded(sheet.titles)) or re.findall(_UNIT, " ".join(footnotes))
    around = found[0] if len(set(map(units.spelled, found))) == 1 else ""
    return sheet.headers[k].unit or sheet.options.unit or around


def _concentration(sheet: Sheet, k: int, values: pd.Series) -> tuple[pd.Series, str]:
    """Return an ion in mg, meq or mmol a litre, and which."""
    header = sheet.headers[k]
    unit = units.spelled(_stated(sheet, k) or "mg/l")
    if header.name == "alkalinity" and unit == "mg/l" and "hco3" not in headers.folded(header.text + header.unit):
        unit = "mg/lcaco3"  # the convention for alkalinity
    if unit not in units.CONCENTRATIONS:
        raise DataError(
            f"Column {header.text}: the unit '{header.unit or unit}' is not understood. Declare mg/L, meq/L or mmol/L under `columns`."
        )
    if (values < 0).any():
        line = (values < 0).idxmax()
        raise DataError(
            f"Line {line} has {values[line]:g} for {header.text}. Write '<{-values[line]:g}' for a detection limit, or list the code under `missing`."
        )
    sheet.note("read", f"{header.text} as {header.name} ({unit.replace('/l', '/L').replace('caco3', ' as CaCO3')}).")
    scale, kind = units.CONCENTRATIONS[unit]
    return values * scale, kind


def _milligrams(sheet: Sheet, amounts: dict[str, tuple[pd.Series, str]]) -> dict[str, pd.Series]:
    def milligrams(name: str, counted_as: str) -> pd.Series:
        values, kind = amounts.get(name, (pd.Series(np.nan, sheet.rows.index), "mg"))
        return values * {"mg": 1, "meq": ions.equivalent_mass(counted_as), "mmol": ions.SPECIES[counted_as][0]}[kind]

    table = {name: milligrams(name, name) for name in ions.IONS + [name for name in ions.MINOR if name in amounts]}
    # Laboratories add the two by mass; given as amounts, potassium counts as that much sodium.
    sodium, potassium = milligrams("na", "na"), milligrams("k", "na")
    if (alone := table["na_k"].isna() & sodium.notna() & potassium.isna()).any():
        sheet.note("repaired", f"Na stands for Na+K where there is no K, in line {listed(alone.index[alone])}.")
    table["na_k"] = table["na_k"].fillna(sodium + potassium.fillna(0))
    table["hco3"] = table["hco3"].fillna(milligrams("alkalinity", "hco3"))
    return table


def _refuse_equivalents(sheet: Sheet, table: pd.DataFrame) -> None:
    """Refuse analyses that balance only in another unit than the assumed mg/L, or than mmol/L of the ions themselves."""
    columns = [k for name in ("ca", "mg", "so4") if (k := _preferred(sheet, name)) is not None]
    whole, stated = table[ions.IONS].dropna(), {units.spelled(_stated(sheet, k)) for k in columns}
    if whole.empty or sheet.options.unit or any(map(sheet.declared, columns)):
        return
    masses, charges = np.array([ions.SPECIES[ion] for ion in ions.IONS]).T

    def imbalance(meq: pd.DataFrame) -> float:
        return float(np.median(np.abs(meq @ np.sign(charges)) / meq.sum(axis=1).clip(1e-9)))

    as_read = np.median(np.abs(ions.charge_balance(table.loc[whole.index])))
    if stated == {"mmol/l"} and imbalance(whole / masses) < 0.025 and as_read > 5:
        raise DataError("The ions are given as mmol/L, but balance only as mmol of charge. If so, write meq/L instead.")
    for unit, meq in ("meq/L", whole), ("mmol/L", whole * np.abs(charges)):
        if stated == {""} and imbalance(meq) < 0.04 and as_read > 15 and whole["hco3"].median() < 40:
            raise DataError(
                f"No unit is given, and the ions balance as {unit} but not as mg/L. Set `unit`, or add it to the headers."
            )
