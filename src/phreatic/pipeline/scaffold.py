"""A new workspace."""

import json
import os
import re
from pathlib import Path

from phreatic.tables import levels, samples
from phreatic.tables.errors import DataError
from phreatic.tables.files import write_table

_EXAMPLE = """\
# The example's data is synthetic. Point `data` at your own files; paths are relative to this one.
name: {name}
forecast:
  data: data/synthetic_levels.csv
  triggers: {{lower: 128.0, risk: 0.1}}
  scenarios:
    - {{name: Cut pumping 20% from June, scale: {{pumping: 0.8}}, start: June}}
    - {{name: Rain down 15%, scale: {{rain: 0.85}}}}
    - {{name: A year as dry as 2005, weather_of: 2005}}
identify:
  data: data/synthetic_samples.csv
"""
_MAPPING = {"forecast": "{as: depth, unit: cm}", "identify": "{as: hco3, unit: meq/L}"}
_FORECAST = """\
  step: month # or week, day
  horizon: 12
  # For the chance of crossing a level and, with pumping, the rate that keeps it small. Heads (m), one or one a well:
  # triggers: {lower: {A well: 12.5}, risk: 0.1}
  # scenarios: [{name: Rain down 15%, scale: {rain: 0.85}}]"""


def _name(folder: Path) -> str:
    return _quoted(re.sub(r"\W+", "-", folder.resolve().name).strip("-")[:60] or "study")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _vacant(*paths: Path) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise DataError(f"{taken[0]} already exists. Choose another folder, or remove it.")


def example(folder: Path) -> Path:
    """Write a config and the synthetic example, and return the config's path. Nothing is overwritten."""
    from phreatic import synthetic

    tables = {
        "levels": synthetic.example_levels(),
        "samples": synthetic.samples(),
        "inrush": synthetic.example_inrush(),
    }
    paths, config = {name: folder / "data" / f"synthetic_{name}.csv" for name in tables}, folder / "config.yaml"
    _vacant(config, *paths.values())
    for name, table in tables.items():
        write_table(table, paths[name])
    config.write_text(_EXAMPLE.format(name=_name(folder)), "utf-8")
    return config


def draft(folder: Path, level_files: list[Path], sample_file: Path | None) -> tuple[Path, list[str]]:
    """Write a config for the user's files, with what was understood as comments. Return it, and what was not."""
    _vacant(config := folder / "config.yaml")
    lines, problems = [f"name: {_name(folder)}"], []
    sections = [("forecast", levels, level_files), ("identify", samples, [sample_file] if sample_file else [])]
    for section, reader, paths in sections:
        if absent := [path for path in paths if not path.is_file()]:
            raise DataError(f"There is no file {absent[0]}.")
        if not paths:
            continue
        lines += [f"{section}:", "  data:"]
        for path in paths:
            inside = path.resolve().is_relative_to(folder.resolve().parent)
            lines.append(
                f"    - file: {_quoted(os.path.relpath(path.resolve(), folder.resolve()) if inside else str(path.resolve()))}"
            )
        lines.append(f"      # columns: {{A header: {_MAPPING[section]}, Another: ignore}}")
        try:
            reading = reader.inspect(paths, Path())
            if section == "identify" and "source" not in reading.table:
                raise DataError(f"{paths[0]}: no column names each sample's source. Add one, or map it to `source`.")
            said = [f"{note.kind}: {note.message}" for note in reading.notes][:40]
        except DataError as error:
            problems.append(str(error))
            said = [f"to do: {error}"]
        lines += [f"      # {' '.join(line.split())}" for line in said]
        if section == "forecast":
            lines.append(_FORECAST)
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text("\n".join(lines) + "\n", "utf-8")
    return config, problems
