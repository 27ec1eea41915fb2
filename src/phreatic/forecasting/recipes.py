"""The settings that make a forecasting recipe."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from phreatic.tables.settings import Settings


class Recipe(Settings):
    """Which models are blended, and how their networks are searched and trained."""

    #: Members of `ensemble.MEMBERS` and their weights before validation has had its say.
    forecasters: dict[str, PositiveFloat] = {
        "aquifer": 1,
        "lstm": 0.6,
        "linear": 0.2,
        "last_value": 0.05,
        "monthly_mean": 0.05,
    }
    simulators: dict[str, PositiveFloat] = {"free_aquifer": 1, "free_lstm": 2}
    units: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (16, 28)
    learning_rates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.008, 0.02)
    #: Optimiser steps; by default they grow with the amount of data.
    epochs: PositiveInt | None = None
    #: Windows in a step, or all of them.
    batch: PositiveInt | None = 64
    #: Three blocks of each record in turn, and then a refit on all of it; or the last year, and no refit.
    validation: Literal["blocks", "last_year"] = "blocks"
    #: Networks in the refitted ensemble.
    members: PositiveInt = 6
    #: The share of the record that a run holds out to test on, and the most years.
    test_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    test_years: PositiveFloat = 4


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        forecasters={"window_lstm": 1},
        simulators={"window_lstm": 1},
        units=tuple(range(11, 21)),
        learning_rates=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3),
        epochs=2000,
        batch=None,
        validation="last_year",
        test_share=0.25,
        test_years=2,
    ),
}
