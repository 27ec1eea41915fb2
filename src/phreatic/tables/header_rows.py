"""Finding the header among titles, merged cells and rows of units."""

import re
from collections import Counter

import pandas as pd

from phreatic.tables import cells, numbers, units
from phreatic.tables.errors import DataError
from phreatic.tables.headers import Header, Meaning, folded, is_ion, words
from phreatic.tables.options import File


def located(grid: pd.DataFrame, options: File, meaning: Meaning) -> tuple[list[Header], pd.DataFrame, str, str]:
    """Return the headers, the rows below them, the titles above them and the separator."""
    separator = grid.attrs.pop("separator", "")
    if grid.empty or isinstance(grid.columns[0], str):
        return [meaning(name) for name in map(str, grid.columns)], grid.set_axis(range(grid.shape[1]), axis=1), "", ""
    head = grid.head(cells.HEAD)
    lines = numbers.as_text(pd.Series(head.to_numpy().ravel())).to_numpy(object).reshape(head.shape).tolist()
    start = 0
    if options.after:
        start = 1 + next(
            (n for n, line in enumerate(lines) if folded(" ".join(line)).startswith(folded(options.after))), -1
        )
        if not start:
            raise DataError(f"None of its first {cells.HEAD} lines starts with '{options.after}', which `after` names.")
    if options.header:
        at, below = start, start
        headers = [meaning(name) for name in [*options.header, *[""] * grid.shape[1]][: grid.shape[1]]]
    else:
        at = _header_line(lines, start, meaning)
        headers, below = _with_units(lines, at, meaning)
    rows = grid.iloc[below:]
    filled = [(rows[k].notna() & (rows[k].str.strip() != "" if separator else True)).to_numpy() for k in rows]
    kept = [k for k, header in enumerate(headers) if header.text or filled[k].any()]
    rows = rows.loc[pd.DataFrame(dict(enumerate(filled))).any(axis=1).to_numpy(), kept].set_axis(
        range(len(kept)), axis=1
    )
    return [headers[k] for k in kept], rows, " ".join(" ".join(line) for line in lines[:at]), separator


def _header_line(lines: list[list[str]], start: int, meaning: Meaning) -> int:
    """Return the line with the most recognised headers; of equals, the fullest, and then the first."""
    known: dict[str, str] = {}

    def merit(n: int) -> tuple[int, int, int]:
        texts = [text for text in lines[n] if text]
        for text in texts:
            if text not in known:
                header = meaning(text) if len(text) < 100 and re.search(r"[^\W\d_]", text) else None
                known[text] = header.name if header and header.known else ""
        names = {known[text] for text in texts} - {""}
        figures = sum(bool(re.fullmatch(r"[-+]?\d+[.,]\d+|\d+[-/.]\d+[-/.]\d+.*", text)) for text in texts)
        return len(names) * (len(texts) > 1) * (not figures), len(texts) * (not figures), -n

    return max(range(start, len(lines)), key=merit, default=start - 1)


def _with_units(lines: list[list[str]], at: int, meaning: Meaning) -> tuple[list[Header], int]:
    """Return the headers, completed from the lines above and below, and where the data starts."""
    above = lines[at - 1] if at else [""] * len(lines[at])
    headers = [
        meaning(text or (over if meaning(over).known else "")) for text, over in zip(lines[at], above, strict=True)
    ]
    repeated = Counter(header.text for header in headers if header.name in ("level", "depth"))
    if sum(map(bool, above)) > 1:  # Wells above, each merged over its own level and depth.
        headers = [
            _of_well(h, well) if repeated[h.text] > 1 else h for h, well in zip(headers, _spread(above), strict=True)
        ]
    groups = [text if units.is_share(text) else meaning(text).unit for text in _spread(above)]
    if sum(map(bool, above)) > 1 or not above[0]:  # A unit merged over a block of ions.
        headers = [
            h._replace(unit=unit) if is_ion(h) and not h.unit and units.is_share(unit) else h
            for h, unit in zip(headers, groups, strict=True)
        ]
    below = at + 1
    for n in range(below, min(at + 4, len(lines) - 1)):
        line = lines[n]
        wells = [text and not units.is_unit(text) for text in line]
        spanning = _spread(lines[at])
        subheads = n == at + 1 and any(
            well and not own and meaning(over).name in ("level", "depth")
            for well, own, over in zip(wells, lines[at], spanning, strict=True)
        )
        if subheads and not any(re.fullmatch(r"[-+]?\d+[.,]\d+|\d+[-/.]\d+[-/.]\d+.*", text) for text in line):
            # A level or depth merged over its wells.
            parents = [meaning(over) for over in spanning]
            headers = [
                _of_well(p, text) if text and p.name in ("level", "depth") else h
                for h, p, text in zip(headers, parents, line, strict=True)
            ]
        elif n == at + 1 and any(
            units.is_share(text) and not own and is_ion(meaning(over))
            for text, own, over in zip(line, lines[at], spanning, strict=True)
        ):
            # An ion merged over its units.
            headers = [
                meaning(over)._replace(text=own or f"{over} {text}", unit=text) if text and text != own else h
                for h, own, over, text in zip(headers, lines[at], spanning, line, strict=True)
            ]
        elif any(
            re.fullmatch(r"[-+<＜]?[\d.,]+|.*\d{4}.*|\d+[-/.]\d+[-/.]\d+.*", text) and not units.is_unit(text)
            for text in line
        ):
            break
        else:
            headers = [
                h if h.unit or not units.is_unit(text) else h._replace(unit=text)
                for h, text in zip(headers, line, strict=True)
            ]
        below = n + 1
    return headers, below


def _spread(line: list[str]) -> list[str]:
    """Carry each text over the empty cells to its right, as a merged cell looks."""
    return pd.Series(line).replace("", None).ffill().fillna("").tolist()


def _of_well(header: Header, well: str) -> Header:
    return header._replace(text=f"{header.text} {well}", rest=words(well), well=well)
