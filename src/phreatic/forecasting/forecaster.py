"""The public forecaster: tables in, tables out."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from phreatic.forecasting import drought, explanation, outlook, pumping, scenarios, triggers
from phreatic.forecasting.ensemble import MEMBERS, Ensemble, unseen_masks
from phreatic.forecasting.fitted import Fitted
from phreatic.forecasting.recipes import RECIPES, Recipe
from phreatic.forecasting.record import Record, Scaling, spin_up
from phreatic.forecasting.weather import Weather
from phreatic.tables import roles
from phreatic.tables.errors import DataError, DataWarning, listed
from phreatic.tables.panel import Panel, checked
from phreatic.tables.settings import chosen, validated
from phreatic.tables.steps import DAYS, Calendar, Step

LEAST_READINGS = 24
MOST_HORIZON_YEARS = 50


class Forecaster(Fitted):
    """Forecast groundwater levels, with bands, for one well or a network.

    Parameters
    ----------
    step : {"month", "week", "day"}
        Readings are averaged to this step, and rain and evaporation summed.
    horizon : int
        Steps to forecast.
    coverage : float
        The share of readings that a band should hold.
    seed : int
        One seed gives one result.
    recipe : {"default", "paper"}
        Ours, or the LSTM of Yan et al. (2020), doi:10.13278/j.cnki.jjuese.20190055.
    settings : mapping, optional
        Changes to the recipe; see docs/reference.md.

    Attributes
    ----------
    wells_, drivers_ : list of str
        What was fitted, and on what.
    skipped_ : dict
        The reason for each well that was not.
    trials_ : DataFrame
        A row a grid point: units, learning_rate, epochs, val_rmse (m), state, chosen.
    reference_ : list of int
        The first and last year of the drought index's reference period: the last 30 of training.
    weights_ : DataFrame
        Each member's weight in the blend, by well and lead.
    """

    def __init__(
        self,
        step: Step = "month",
        horizon: int = 12,
        coverage: float = 0.9,
        seed: int = 0,
        recipe: str = "default",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.step, self.horizon, self.coverage, self.seed = step, horizon, coverage, seed
        self.recipe, self.settings = recipe, settings

    def fit(self, history: pd.DataFrame) -> Self:
        """Learn from a table of well, date, level (head, m) and a column a driver, at any interval."""
        self.checked_recipe()
        history = checked(history, what="The history")
        names = [name for name in roles.drivers(history.columns) if history[name].notna().any()]
        return self.fit_panel(Panel.of(history, Calendar.following(self.step, history["date"]), names))

    def fit_panel(self, panel: Panel) -> Self:
        """Learn from readings that are already on the calendar."""
        recipe, skipped = self.checked_recipe(), unusable(panel)
        if len(skipped) == len(panel.wells):
            raise DataError(f"No well can be fitted. {listed(f'{well}: {why}' for well, why in skipped.items())}.")
        for well, why in skipped.items():
            warnings.warn(f"Well {well} is skipped: {why}.", DataWarning, stacklevel=3)
        panel = panel.take(np.flatnonzero([well not in skipped for well in panel.wells]))
        unseen = unseen_masks(panel.level, recipe.validation, panel.calendar.year)
        scaling = Scaling.fit(panel, ~unseen[-1])
        record = Record.of(panel, scaling, np.arange(len(panel.wells)))
        unseen = np.pad(unseen, [(0, 0), (0, 0), (spin_up(panel.calendar), 0)])
        members = {
            name: MEMBERS[name](recipe, self.horizon, self.seed) for name in recipe.forecasters | recipe.simulators
        }
        ensembles = []
        for priors, horizon in (recipe.forecasters, self.horizon), (recipe.simulators, None):
            ensembles.append(Ensemble({name: members[name] for name in priors}))
            ensembles[-1].fit(record, unseen, list(priors.values()), horizon)
        self.forecasts_, self.simulations_ = ensembles
        self.recipe_, self.calendar_, self.scaling_ = recipe, panel.calendar, scaling
        self.weather_ = Weather.fit(panel, record)
        self.wells_, self.drivers_, self.skipped_ = panel.wells, panel.names, skipped
        self.experience_ = np.quantile(record.drivers, [0.05, 0.95], axis=1)
        self.period_ = [panel.start, int(panel.numbers[-1])]
        first, last = (int(str(day)[:4]) for day in panel.calendar.date(np.array(self.period_)))
        self.reference_ = [max(first, last - 29), last]
        return self

    def checked_recipe(self) -> Recipe:
        """Return the recipe with its changed settings, or say which argument is wrong."""
        if self.step not in DAYS:
            raise DataError(f"step must be month, week or day, not {self.step!r}.")
        most = int(MOST_HORIZON_YEARS * Calendar(self.step).year)
        if not isinstance(self.horizon, int | np.integer) or not 1 <= self.horizon <= most:
            raise DataError(f"horizon must be a whole number of {self.step}s from 1 to {most}, not {self.horizon!r}.")
        if not 0 < self.coverage < 1:
            raise DataError(f"coverage must lie between 0 and 1, such as 0.9, not {self.coverage!r}.")
        recipe = chosen(RECIPES, self.recipe, self.settings)
        if unknown := (recipe.forecasters | recipe.simulators).keys() - MEMBERS.keys():
            raise DataError(f"There is no member {listed(unknown)}. Choose from {', '.join(MEMBERS)}.")
        return recipe

    def predict(self, history: pd.DataFrame, future: pd.DataFrame | None = None) -> pd.DataFrame:
        """Forecast the steps after the last date in `history`.

        `future` (well, date, drivers) may give some or all of the coming drivers; without a well column it holds
        for every well. For the rest, past years' weather is run as an ensemble and recent pumping is carried forward.

        Returns well, date, lead, level, lower, upper (m), and a note of what was assumed.
        """
        return outlook.issue(self, history, future).table()

    def simulate(self, drivers: pd.DataFrame) -> pd.DataFrame:
        """Return well, date, level, lower, upper (m) and a note, from drivers alone. No level is read."""
        return outlook.simulate(self, drivers)

    def scenario(
        self,
        history: pd.DataFrame,
        future: pd.DataFrame | None = None,
        drivers: pd.DataFrame | None = None,
        **change: Any,
    ) -> pd.DataFrame:
        """Compare a change with the forecast that `predict(history, future)` gives.

        The change is any of `scale={"pumping": 0.8}`, `weather_of=2003` and a table of `drivers`, from `start` on.
        Returns well, date, lead, baseline, level, difference with its lower and upper ends (m), refused and a note.
        A well whose record cannot identify the effect is refused; if all are, `DataError` gives the reason.
        """
        scenario = validated(scenarios.Scenario, change, "The scenario")
        table = scenarios.compare(outlook.issue(self, history, future), scenario, drivers)
        if table["refused"].all():
            raise DataError(table["note"].iloc[0])
        return table

    def risk(
        self,
        history: pd.DataFrame,
        lower: triggers.Limits = None,
        upper: triggers.Limits = None,
        future: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Return the chance of being past a limit (head, m; one number or one a well) at each lead, and by then."""
        return triggers.risk(outlook.issue(self, history, future), lower, upper)

    def pumping_limit(
        self,
        history: pd.DataFrame,
        lower: triggers.Limits,
        risk: float = 0.1,
        pump: str = "pumping",
        future: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Return the largest steady rate that keeps the chance of crossing `lower` in the horizon within `risk`.

        `rate` (m3/d) holds for one well, and `field_rate` for all that share its pumping record.
        """
        return pumping.limits(outlook.issue(self, history, future), lower, risk, pump)

    def drought(
        self, history: pd.DataFrame, reference: tuple[int, int] | None = None, future: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Return the standardised groundwater index, past and forecast, and the chances of below, near and above normal."""
        return drought.status(
            outlook.issue(self, history, future), reference or (self.reference_[0], self.reference_[1])
        )

    def explain(self, history: pd.DataFrame) -> pd.DataFrame:
        """Return each level as the sum of its mean, weather, each pump and what is unexplained (m)."""
        return explanation.contributions(outlook.issue(self, history))

    def responses(self, history: pd.DataFrame) -> pd.DataFrame:
        """Return the step response (m) to a tenth more of rain and of each pump, by month, and each one's memory."""
        return explanation.responses(outlook.issue(self, history))


def unusable(panel: Panel) -> dict[str, str]:
    """Return the reason for each well that cannot be fitted."""
    reasons, step = {}, panel.calendar.step
    for well, level in zip(panel.wells, panel.level, strict=True):
        read = np.flatnonzero(~np.isnan(level))
        if len(read) < LEAST_READINGS:
            steps = f"1 {step}" if len(read) == 1 else f"{len(read)} {step}s"
            reasons[well] = f"its record is too short, with levels in {steps} where {LEAST_READINGS} are needed"
        elif np.ptp(read) + 1 < int(panel.calendar.year):
            reasons[well] = f"its record is too short, spanning {np.ptp(read) + 1} {step}s where a year is needed"
        elif np.ptp(level[read]) < 1e-6:
            reasons[well] = "its level never changes"
    return reasons
