"""The forecasting problem's steps."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.forecasting import backtest, outlook
from phreatic.forecasting.ensemble import unseen_masks
from phreatic.forecasting.forecaster import Forecaster, unusable
from phreatic.forecasting.recipes import Recipe
from phreatic.forecasting.record import Record, Scaling, spin_up
from phreatic.forecasting.scenarios import columns_named
from phreatic.pipeline import archive
from phreatic.pipeline.config import Forecast
from phreatic.pipeline.problems import bulletin, promotion
from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.problems.study import Decision, Results, Study, metrics_of
from phreatic.pipeline.workspace import Workspace
from phreatic.reporting import levels
from phreatic.tables import quality
from phreatic.tables.errors import about, listed
from phreatic.tables.levels import inspect, read_drivers
from phreatic.tables.panel import Panel
from phreatic.tables.reading import Note, Reading
from phreatic.tables.steps import Calendar

_TESTS = {
    "one step": "test",
    "recursive, drivers known": "recursive_known",
    "recursive, drivers unknown": "recursive_unknown",
}


class Levels(Problem):
    section, network, subject = "forecast", "lstm", "levels"

    @property
    def options(self) -> Forecast:
        assert self.config.forecast
        return self.config.forecast

    @property
    def recipe(self) -> Recipe:
        return Forecaster(**self.arguments()).checked_recipe()

    def arguments(self) -> dict[str, Any]:
        own = self.options.model_dump(include={"step", "horizon", "coverage", "settings"})
        return own | {"seed": self.config.seed, "recipe": self.config.recipe}

    def load(self, path: Path) -> Forecaster:
        return Forecaster.load(path)

    def read(self) -> Reading:
        return inspect(self.options.data, self.config.path.parent)

    def planned(self) -> pd.DataFrame | None:
        """Return the drivers that the config gives in advance."""
        return read_drivers(self.config.path.parent / self.options.future) if self.options.future else None

    def inputs(self) -> list[Any]:
        return [*self.options.data, *filter(None, [self.options.future])]

    def panel(self, data: pd.DataFrame) -> Panel:
        return Panel.of(data, Calendar.following(self.options.step, data["date"]))

    def on_steps(self, raw: pd.DataFrame) -> pd.DataFrame:
        return self.panel(raw).table()

    def ingest(self, raw: Reading) -> Reading:
        with about(listed(entry.file for entry in self.options.data)):
            panel = self.panel(raw.table)
            backtest.training_part(panel, self.recipe)
        bulletin.limits(self.options.triggers, raw.wells)
        for scenario in self.options.scenarios:
            with about(f"Scenario '{scenario.name}'"):
                for name in scenario.scale:
                    columns_named(panel.names, name)
        notes = raw.notes + quality.gaps(panel) + quality.flags(raw.table)
        notes += [Note("", well, "left out", f"Not forecast: {why}.") for well, why in unusable(panel).items()]
        return Reading(panel.table(), notes, raw.wells)

    def summary(self, reading: Reading) -> pd.DataFrame:
        wells = reading.table.dropna(subset="level").groupby("well")
        columns = {f"{self.options.step}s": ("level", "size"), "first": ("date", "min"), "last": ("date", "max")}
        table = wells.agg(**columns, lowest=("level", "min"), highest=("level", "max"))
        return table.join(reading.wells["datum"]).reset_index()

    def _prepared(self, data: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, Scaling]:
        """Return the keys with each row's period, the filled z-scores [wells, steps, columns], and their scaling."""
        panel = self.panel(data)
        train = backtest.training_part(panel, self.recipe)
        unseen = unseen_masks(train.level, self.recipe.validation, panel.calendar.year)[-1]
        scaling = Scaling.fit(train, ~unseen)
        record = Record.of(panel, scaling, np.arange(len(panel.wells)))
        period = np.full(panel.level.shape, "test", object)
        period[:, : unseen.shape[1]] = np.where(unseen, "validation", "train")
        scores = np.concatenate([record.filled_level[..., None], record.drivers], -1)[:, spin_up(panel.calendar) :]
        return data[["well", "date"]].assign(period=period.ravel()), scores, scaling

    def impute(self, data: pd.DataFrame) -> pd.DataFrame:
        keys, scores, scaling = self._prepared(data)
        values = data.drop(columns=["well", "date"])
        fills = (scores * scaling.spread[:, None] + scaling.centre[:, None]).reshape(values.shape)
        return pd.concat([keys, values.where(values.notna(), fills), values.isna().add_suffix("_filled")], axis=1)

    def normalise(self, data: pd.DataFrame) -> pd.DataFrame:
        keys, scores, _ = self._prepared(data)
        return keys.join(pd.DataFrame(scores.reshape(len(keys), -1), columns=data.columns[2:]))

    def search(self, data: pd.DataFrame) -> Forecaster:
        model = Forecaster(**self.arguments())
        if self.recipe.validation == "blocks":  # This one is only backtested, which needs no network for simulating.
            model.settings = self.options.settings | {"simulators": {"free_aquifer": 1}}
        return model.fit_panel(backtest.training_part(self.panel(data), self.recipe))

    def final(self, data: pd.DataFrame, tested: Forecaster) -> Forecaster:
        return (
            Forecaster(**self.arguments()).fit_panel(self.panel(data)) if self.recipe.validation == "blocks" else tested
        )

    def judge(self, data: pd.DataFrame, new: Study, old: Study) -> Decision:
        return promotion.for_levels(new, old, self.panel(data))

    def inherit(self, new: Forecaster, old: Forecaster) -> None:
        new.reference_ = old.reference_  # Past drought scores stay as they were published.

    def evaluate(self, data: pd.DataFrame, tested: Forecaster) -> Study:
        panel = self.panel(data)
        rivals = backtest.fit_rivals(tested, backtest.training_part(panel, self.recipe))
        tables = backtest.run(tested, rivals, panel) | {"trials": tested.trials_}
        study = Study(self.final(data, tested), tested, tables)
        for test, rows in tables["scores"].groupby("test"):
            study.metrics |= metrics_of(rows, _TESTS[str(test)], backtest.OURS)
        study.params = self.recipe.model_dump() | self.arguments()
        if len(trials := tested.trials_):
            best, curves = trials["chosen"].idxmax(), tested.search_["curves"]
            study.metrics["val_rmse"] = trials["val_rmse"][best]
            study.params |= {f"best_{name}": trials[name][best] for name in ("units", "learning_rate")}
            epochs = np.linspace(0, trials["epochs"][best], curves.shape[1] + 1)[1:].round().astype(int).tolist()
            study.trial_curves = [dict(zip(epochs, curve.tolist(), strict=True)) for curve in curves]
            tables["losses"] = pd.DataFrame({"epoch": epochs, "loss": curves[best].astype(float)})
            study.series["train_loss"] = study.trial_curves[best]
        return study

    def example(self, data: pd.DataFrame, model: Forecaster) -> tuple[pd.DataFrame, pd.DataFrame]:
        history = data[data["well"] == model.wells_[0]]
        return history, model.predict(history)

    def results(self, reading: Reading, study: Study, workspace: Workspace) -> Results:
        live = archive.live(workspace.archive / self.name, reading.table, study.tables["skill"])
        issued = outlook.issue(study.model, reading.table, self.planned())
        tables, facts = bulletin.tables_for(issued, study.tables | live, reading, self.options, self.config.path.parent)
        exports = {name: tables[name] for name in levels.EXPORTS if name in tables}
        return Results(levels.section(tables, facts), exports, facts["headlines"], tables["forecast"])
