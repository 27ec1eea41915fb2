"""A new workspace."""

import re
from pathlib import Path

from phreatic.tables.errors import DataError
from phreatic.tables.files import write_table

_EXAMPLE = """\
# The example's data is synthetic. Point `data` at your own files; paths are relative to this one.
name: {name}
forecast:
  data: data/synthetic_levels.csv
identify:
  data: data/synthetic_samples.csv
"""


def create(folder: Path) -> Path:
    """Write a config and the synthetic example, and return the config's path. Nothing is overwritten."""
    from phreatic import synthetic

    tables = {
        "levels": synthetic.example_levels(),
        "samples": synthetic.samples(),
        "inrush": synthetic.example_inrush(),
    }
    paths, config = {name: folder / "data" / f"synthetic_{name}.csv" for name in tables}, folder / "config.yaml"
    if taken := [path for path in (config, *paths.values()) if path.exists()]:
        raise DataError(f"{taken[0]} already exists. Choose another folder, or remove it.")
    for name, table in tables.items():
        write_table(table, paths[name])
    name = re.sub(r"\W+", "-", folder.resolve().name).strip("-")[:100] or "study"
    config.write_text(_EXAMPLE.format(name=f'"{name}"'), "utf-8")
    return config
