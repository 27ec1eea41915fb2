"""Writing files so that a reader sees the old one or the new one, never half of either."""

import io
import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.tables.errors import DataError

MODEL_FORMAT = 1
TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx")
_SHEET_ROWS = 1_048_575


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, and move it into place once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV, Parquet or xlsx, by the suffix."""
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise DataError(f"Cannot write {path}: end its name in one of {', '.join(TABLE_SUFFIXES)}.")
    if suffix == ".xlsx":
        return write_workbook({"results": table}, path)
    with replacing(path) as partial:
        if suffix == ".parquet":
            table.to_parquet(partial, index=False)
        else:
            # Excel needs the byte-order mark to read names that are not ASCII, and only then is it written.
            text = _inert(table).to_csv(index=False)
            partial.write_text(text, "utf-8" if text.isascii() else "utf-8-sig", newline="")


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = r"^([=+\-@\t\r])"
    table = table.set_axis(table.columns.astype(str).str.replace(formula, r"'\1", regex=True), axis=1)
    text = table.select_dtypes(["object", "str"]).columns
    return table.assign(**{name: table[name].astype("str").str.replace(formula, r"'\1", regex=True) for name in text})


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write an xlsx workbook in which text stays text. A table too long for a sheet goes on in the next."""
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        pd.ExcelWriter(file, "xlsxwriter", datetime_format="yyyy-mm-dd", engine_kwargs={"options": options}) as book,
    ):
        for name, table in sheets.items():
            for part, first in enumerate(range(0, max(len(table), 1), _SHEET_ROWS)):
                sheet = f"{name} {part + 1}" if part else name
                table.iloc[first : first + _SHEET_ROWS].to_excel(
                    book, sheet_name=sheet, index=False, freeze_panes=(1, 0)
                )
                book.sheets[sheet].set_column(0, len(table.columns), 14)


def _model_file(path: str | Path) -> Path:
    return Path(path) / "model.zip" if Path(path).is_dir() else Path(path)


def _entry(name: str) -> zipfile.ZipInfo:
    """Return a compressed entry with no time stamp, so that one model is always the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def save_model(path: str | Path, kind: str, state: Mapping[str, Any]) -> None:
    """Write nested plain values, arrays and tables as a zip of one JSON file and NumPy arrays. Nothing is pickled."""
    with replacing(_model_file(path)) as partial, zipfile.ZipFile(partial, "w") as archive:

        def encode(value: Any) -> Any:
            if isinstance(value, pd.DataFrame):
                return {"$table": value.to_dict("list")}
            if isinstance(value, np.generic):
                return value.item()
            name = f"{len(archive.namelist())}.npy"
            with archive.open(_entry(name), "w", force_zip64=True) as file:
                np.save(file, value, allow_pickle=False)
            return {"$array": name}

        text = json.dumps({"format": MODEL_FORMAT, "kind": kind, "state": state}, default=encode)
        archive.writestr(_entry("model.json"), text)


def load_model(path: str | Path, kind: str) -> dict[str, Any]:
    """Read what `save_model` wrote."""
    try:
        with zipfile.ZipFile(_model_file(path)) as archive:

            def decode(value: dict[str, Any]) -> Any:
                if value.keys() == {"$array"}:
                    return np.load(io.BytesIO(archive.read(value["$array"])), allow_pickle=False)
                return pd.DataFrame(value["$table"]) if value.keys() == {"$table"} else value

            text = archive.read("model.json")
            head = json.loads(text)
            version, found = head["format"], head["kind"]
            state = json.loads(text, object_hook=decode)["state"] if version <= MODEL_FORMAT else {}
    except (OSError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise DataError(f"{path} is not a whole saved model: {error}") from error
    if version > MODEL_FORMAT:
        raise DataError(
            f"{path} has format {version}, newer than this release reads ({MODEL_FORMAT}). Upgrade phreatic."
        )
    if found != kind:
        raise DataError(f"{path} holds a {found}, not a {kind}.")
    return state
