"""Every forecast and verdict that was issued, and how the forecasts turned out."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from phreatic.pipeline.hashes import data_hash
from phreatic.tables.errors import DataError
from phreatic.tables.files import write_table

FORMAT = 1
DRIFT = 1.5  # times the backtest's error


def keep(folder: Path, version: int, given: pd.DataFrame, answer: pd.DataFrame, what_if: bool = False) -> None:
    """Store an answer once. One for drivers or a history that the caller supplied is `what_if`, and is never scored."""
    asked = data_hash(given)
    path = folder / f"v{version}-{asked[:12]}-{data_hash(answer)[:12]}.parquet"
    if not path.exists():
        facts = {
            "issued": datetime.now(UTC),
            "model_version": version,
            "data_hash": asked,
            "what_if": what_if,
            "format": FORMAT,
        }
        write_table(answer.assign(**facts), path)


def read(folder: Path) -> pd.DataFrame:
    """Return a model's whole archive, oldest first."""
    tables = [pd.read_parquet(path) for path in folder.glob("*.parquet")]
    if any(table["format"].max() > FORMAT for table in tables):
        raise DataError(f"{folder} was written in a format newer than this release reads ({FORMAT}). Upgrade phreatic.")
    return pd.concat(tables).sort_values("issued", kind="stable", ignore_index=True) if tables else pd.DataFrame()


def live(folder: Path, history: pd.DataFrame, skill: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Score issued forecasts against the readings that have come: `live` by well, and `live_summary` by lead."""
    issued = read(folder)
    if issued.empty:
        return {}
    issued = issued[~issued["what_if"]].drop_duplicates(["well", "date", "lead"], keep="last")
    expected = skill.query("model == 'phreatic' and drivers == 'unknown'")[["well", "lead", "rmse"]]
    rows = issued.merge(history[["well", "date"]].assign(observed=history["level"]).dropna()).merge(expected, "left")
    if rows.empty:
        return {}
    rows["bias"] = rows["level"] - rows["observed"]
    rows = rows.assign(
        square=rows["bias"] ** 2,
        usual=rows["rmse"] ** 2,
        coverage=rows["observed"].between(rows["lower"], rows["upper"]),
    )
    recent = rows[rows["date"] > rows["date"].max() - pd.DateOffset(years=1)]

    def scored(key: str) -> pd.DataFrame:
        groups, lately = rows.groupby(key), recent.groupby(key)
        columns = {
            "readings": groups.size(),
            "rmse": np.sqrt(groups["square"].mean()),
            "backtest_rmse": np.sqrt(groups["usual"].mean()),
            "bias": groups["bias"].mean(),
            "coverage": groups["coverage"].mean(),
        }
        drift = (lately["date"].nunique() >= 4) & (lately["square"].mean() > DRIFT**2 * lately["usual"].mean())
        table = pd.DataFrame(columns)
        return table.assign(drift=drift.reindex(table.index, fill_value=False)).reset_index()

    return {"live": scored("well"), "live_summary": scored("lead")}
