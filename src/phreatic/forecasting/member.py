"""What every model of the level offers to the blend and to the backtest."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from phreatic.forecasting.recipes import Recipe
from phreatic.forecasting.record import Record


@dataclass
class Member:
    """A model of the level. All that it learns goes in `state`, as plain values, arrays and tables."""

    recipe: Recipe
    horizon: int
    seed: int
    state: dict[str, Any] = field(default_factory=dict)

    def credit(self, record: Record) -> float:
        """Return the share of its prior weight that this model deserves on a record of this size."""
        return 1.0

    def fit(self, record: Record, unseen: np.ndarray) -> None:
        """Fit a version for each mask in `unseen` [versions, wells, steps], without the levels that it marks.

        The last version is the one that users get; the others are for validation. If there is only one, it is both.
        """

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        """Return levels [wells, origins, futures, leads] as z-scores, reading nothing in `record` past an origin.

        `origins` [wells, origins] ascend, and `futures` [wells, origins, futures, leads, drivers] follow them.
        """
        raise NotImplementedError
