"""What a forecaster holds once it is fitted, and its file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from phreatic.forecasting.bands import Bands
from phreatic.forecasting.ensemble import MEMBERS, Ensemble
from phreatic.forecasting.recipes import Recipe
from phreatic.forecasting.record import Scaling
from phreatic.forecasting.weather import Weather
from phreatic.tables import files
from phreatic.tables.errors import DataError
from phreatic.tables.steps import Calendar, Step

_ARGUMENTS = ("step", "horizon", "coverage", "seed", "recipe", "settings")
_PLAIN = (*_ARGUMENTS, "wells_", "drivers_", "skipped_", "experience_", "period_", "reference_")
_PARTS: dict[str, Any] = {"calendar_": Calendar, "scaling_": Scaling, "weather_": Weather}
_ENSEMBLES = ("forecasts_", "simulations_")


class Fitted:
    step: Step
    horizon: int
    coverage: float
    seed: int
    recipe: str
    settings: Mapping[str, Any] | None

    recipe_: Recipe
    wells_: list[str]
    drivers_: list[str]
    skipped_: dict[str, str]
    period_: list[int]  # the first and last step of training
    reference_: list[int]
    experience_: np.ndarray  # [2, wells, drivers]: the range that each driver was usually in, as z-scores
    calendar_: Calendar
    scaling_: Scaling
    weather_: Weather
    forecasts_: Ensemble
    simulations_: Ensemble

    def require_fitted(self) -> None:
        if not hasattr(self, "wells_"):
            raise DataError("This Forecaster is not fitted. Call fit, or Forecaster.load.")

    @property
    def search_(self) -> dict[str, Any]:
        """The searched network's trials and training-loss curves."""
        empty = {"trials": pd.DataFrame(), "curves": np.empty((0, 0))}
        return next((member.state for member in self.forecasts_.members.values() if "trials" in member.state), empty)

    @property
    def trials_(self) -> pd.DataFrame:
        return self.search_["trials"].copy()

    @property
    def weights_(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([self.wells_, range(1, self.horizon + 1)], names=["well", "lead"])
        return pd.DataFrame(self.forecasts_.weights.reshape(-1, len(index)).T, index, list(self.forecasts_.members))

    def save(self, path: str | Path) -> None:
        """Write the model to one file of JSON and arrays."""
        self.require_fitted()
        state = {name: getattr(self, name) for name in _PLAIN}
        state |= {name: vars(getattr(self, name)) for name in _PARTS}
        state |= {name: getattr(self, name).state() for name in _ENSEMBLES}
        files.save_model(path, "Forecaster", state | {"recipe_": self.recipe_.model_dump()})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved model."""
        state, model = files.load_model(path, "Forecaster"), cls()
        vars(model).update({name: state[name] for name in _PLAIN}, recipe_=Recipe(**state["recipe_"]))
        vars(model).update({name: kind(**state[name]) for name, kind in _PARTS.items()})
        for name in _ENSEMBLES:
            saved = state[name]
            members = {k: MEMBERS[k](model.recipe_, model.horizon, model.seed, v) for k, v in saved["members"].items()}
            setattr(model, name, Ensemble(members, saved["weights"], Bands(**saved["bands"])))
        return model
