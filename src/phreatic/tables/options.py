"""What a config can say about a file. Ordinary files need none of it."""

import glob
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from phreatic.tables.settings import Settings, validated

_EXCEL_LOCK = "~$"


class Column(Settings):
    """What a column holds. A bare name, such as `rain` or `ignore`, is short for `{as: rain}`."""

    model_config = ConfigDict(populate_by_name=True)

    name: str | None = Field(default=None, alias="as")
    unit: str | None = None
    factor: float = 1.0
    #: For a depth: the elevation (m) that it is measured down from, for all wells or by well.
    reference: float | dict[str, float] | None = None
    #: For a level: the well that this column belongs to.
    well: str | None = None


AnyColumn = Annotated[Column, BeforeValidator(lambda value: {"as": value} if isinstance(value, str) else value)]


class Options(Settings):
    columns: dict[str, AnyColumn] = {}
    #: What the cells hold when the headers are wells or months.
    values: AnyColumn | None = None
    #: The well that the file is about; `{file}` stands for the file's name.
    well: str | None = None
    #: For analyses: the unit of every ion whose header gives none.
    unit: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    missing: list[str] = []
    #: The table starts below the line that starts with this text.
    after: str | None = None
    #: Column names for a table that has none.
    header: list[str] = []
    #: Keep only the rows with these values.
    where: dict[str, str] = {}


class File(Options):
    file: str
    #: Whether a column that is mapped but absent is an error.
    strict: bool = True


def _files(value: Any) -> Any:
    return [{"file": one} if isinstance(one, str) else one for one in (value if isinstance(value, list) else [value])]


#: A path, a glob, a file with its options, or a list of those.
Files = Annotated[list[File], BeforeValidator(_files), Field(min_length=1)]


def expanded(given: Any, folder: Path, options: dict[str, Any]) -> list[tuple[Path, File]]:
    """Return each file, with its options, from paths, globs and entries as in a config."""
    found = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(entry, File):
            entry = validated(File, options | (entry if isinstance(entry, dict) else {"file": str(entry)}), "Options")
        path = folder / Path(entry.file).expanduser()
        matches = [] if path.exists() else glob.glob(entry.file, root_dir=folder, recursive=True)  # noqa: PTH207
        paths = [folder / match for match in sorted(matches) if not Path(match).name.startswith(_EXCEL_LOCK)]
        found += [(one, entry) for one in paths or [path]]
    return found
