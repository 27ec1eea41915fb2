"""What a problem gives back to the flow."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

Tables = dict[str, pd.DataFrame]


@dataclass
class Study:
    """A trained and tested model, with everything that is tracked about it."""

    model: Any  # the one to register
    tested: Any  # the one that was scored, which never saw the test rows
    tables: Tables
    metrics: dict[str, float] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    series: dict[str, dict[int, float]] = field(default_factory=dict)  # metrics with a value a step
    search_times: tuple[float, float] = (0, 0)
    trial_curves: list[dict[int, float]] = field(default_factory=list)


class Decision(NamedTuple):
    """Whether a new version replaces the champion, and why."""

    promote: bool
    reason: str


@dataclass
class Results:
    """A problem's part of the bulletin, and the same numbers as tables."""

    section: dict[str, Any]
    exports: Tables
    #: The answers that people came for, as sentences.
    headlines: list[str] = field(default_factory=list)
    #: A forecast to archive.
    issued: pd.DataFrame | None = None


def metrics_of(scores: pd.DataFrame, prefix: str, ours: str) -> dict[str, float]:
    """Name our scores `PREFIX_rmse` and so on, and each rival's `RIVAL/PREFIX_rmse`."""
    values = scores.set_index("model").filter(["rmse", "mse", "nse", "coverage", "accuracy", "brier"]).stack().dropna()
    return {
        f"{model}/{prefix}_{name}".removeprefix(f"{ours}/"): float(value) for (model, name), value in values.items()
    }
