"""One sheet of water analyses, a row a sample: which rows are samples, and what their cells say."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from phreatic.tables import concentrations, headers, ions, numbers, roles, units
from phreatic.tables.errors import DataError, listed
from phreatic.tables.headers import is_ion
from phreatic.tables.options import Column
from phreatic.tables.sheet import Sheet

#: What a laboratory lists beside its samples: limits, standards, blanks and statistics.
NO_SAMPLE = (
    r".*(?:检出限|检测限|限值|标准值|最低检|不确定度|(?:detection|reporting) limit|limit of (?:det|rep|qua)|guideline|grenzwert).*"
    r"|(?:.* )?(?:standards?|blank|uncertainty|method|dilution)|.*(?:标准|方法)|gb[/ ].*|[ivx]+类|空白样?|lo[dqr]|[mre]dl|[rd]l|[pe]ql|mcl|bg|lcs|sd|limit"
)
UNDETECTED = {"not detected", *"nd n.d. n.d bdl b.d.l. bd <dl <lod <loq <mdl lod n.n. tr trace".split()}
UNDETECTED |= {"未检出", "低于检出限", "痕量"}
_SIGNATURE = r"(?:(?:化验|分析|检测|测试|观测|记录|制表|编制|填表|校核|审核|批准|签发|负责)[人员者]?|(?:\w+ed by)|analyst|signature) ?:.*"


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
    if unit_row := sheet.headers[chemistry[0]].unit:
        sheet.drop(sheet.text(chemistry[0]) == unit_row, "repeated headers")
    started = sum(sheet.text(k) != "" for k in chemistry) > 1
    _refuse_second_table(sheet, chemistry[0], started)
    sheet.drop_remarks(chemistry, started)
    for k in {0, sheet.find("sample") or 0}:
        sheet.drop(sheet.matching(k, NO_SAMPLE), "limits, standards and blanks")
    if (unit := sheet.find("unit")) is not None and any(map(units.is_share, sheet.text(unit).unique())):
        return _by_unit(sheet, unit)
    return _table(sheet)


def _refuse_second_table(sheet: Sheet, k: int, started: pd.Series) -> None:
    """Refuse more analyses under other headers, or under a title that gives another unit."""
    ion = re.escape(re.split(r"[(\[/ ]", headers.folded(sheet.headers[k].text))[0])
    retitled = ~started & started[::-1].cummax()[::-1] & sheet.matching(0, rf".*(?:{concentrations.UNIT}|%|当量).*")
    retitled &= ~sheet.text(0).isin([title for title in sheet.text(0)[retitled] if title in sheet.titles])
    if (again := retitled | sheet.matching(k, rf"{ion} ?[(\[/].*{concentrations.UNIT}.*")).any():
        raise DataError(f"Line {again.idxmax()} starts a table with other units. Move it to a sheet of its own.")


def _by_unit(sheet: Sheet, k: int) -> pd.DataFrame:
    """Read rows that each state their unit. Of a sample in several units, on rows that follow each other, the best is taken."""
    stated, described = sheet.text(k), [at for name in ions.DESCRIPTIONS if (at := sheet.find(name)) is not None]
    samples: list[int] = []
    current: list[str] = []
    seen: set[str] = set()
    for line, (unit, *facts) in enumerate(zip(stated, *map(sheet.text, described), strict=True)):
        if not line or unit in seen or any(fact and fact != known for fact, known in zip(facts, current, strict=True)):
            current, seen, first = facts, set(), line
        seen.add(unit)
        samples.append(first)
    for at in described:
        sheet.rows[at] = sheet.rows[at].iloc[samples].to_numpy()
    ranks = stated.map({text: concentrations.rank(text) for text in stated.unique()})
    best = ranks.groupby(np.array(samples)).transform("min")
    sheet.drop((ranks > best) | (ranks == concentrations.rank("%")), "the same in other units")
    parts = [
        _table(replace(sheet, rows=rows, options=sheet.options.model_copy(update={"unit": unit} if unit else {})))
        for unit, rows in sheet.rows.groupby(stated, sort=False)
    ]
    return pd.concat(parts).loc[sheet.rows.index]


def _table(sheet: Sheet) -> pd.DataFrame:
    table = pd.DataFrame({"sample": ""}, sheet.rows.index)
    below, twice = pd.Series("", table.index), []
    amounts: dict[str, tuple[pd.Series, str]] = {}
    for k, header in enumerate(sheet.headers):
        chosen = (
            sheet.find(header.name)
            if header.name not in ions.MEASURED
            else concentrations.preferred(sheet, header.name)
        )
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
        elif header.name in ions.MEASURED:
            amounts[header.name] = concentrations.amount(sheet, k, measured[0])
            below += measured[1] if header.name not in ions.MINOR else ""
        else:
            table[header.name] = measured[0]
    if twice:
        sheet.note("left out", f"Column {listed(twice)}: the same is read from another column.")
    table = table.assign(**concentrations.milligrams(sheet, amounts))
    if (below != "").any():
        table["below_detection"] = below.str.removesuffix("; ")
    concentrations.refuse_other_units(sheet, table)
    return table


def _measured(sheet: Sheet, k: int) -> tuple[pd.Series, pd.Series] | None:
    """Return a column's values, and the rule applied to each one below detection."""
    header, cells = sheet.headers[k], sheet.rows[k]
    if not header.known and not (header.text and roles.drivers([header.name])):
        return None
    text = numbers.tidied(cells)
    undetected = text.str.replace("< ", "<").isin(UNDETECTED)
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
