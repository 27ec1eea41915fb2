"""Reading levels and their drivers."""

from pathlib import Path

import pandas as pd

from phreatic.tables.panel import checked


def read_levels(path: str | Path) -> pd.DataFrame:
    """Return well, date, level (head, m) and a column a driver, at the file's own time step."""
    table = pd.read_csv(path, dtype={"well": str})
    return checked(table.set_axis(table.index + 2), what=str(path))
