"""Forecasts from rolling origins over the end of the record, which nothing was fitted or tuned on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from phreatic.forecasting import baselines, networks
from phreatic.forecasting.ensemble import unseen_masks
from phreatic.forecasting.forecaster import LEAST_READINGS, Forecaster, unusable
from phreatic.forecasting.member import Member
from phreatic.forecasting.outlook import Paths
from phreatic.forecasting.recipes import Recipe
from phreatic.forecasting.record import Record, after, in_chunks, mean_of, spin_up
from phreatic.tables.errors import DataError, listed
from phreatic.tables.panel import Panel

OURS = "phreatic"
BASELINES: dict[str, type[Member]] = {
    "last_value": baselines.LastValue,
    "monthly_mean": baselines.MonthlyMean,
    "linear": baselines.Linear,
}
PAPER_RIVALS: dict[str, type[Member]] = {
    "univariate_lstm": networks.UnivariateLstm,
    "bp_network": baselines.FeedForward,
}
_MOST_ORIGINS = 48


def training_part(panel: Panel, recipe: Recipe) -> Panel:
    """Return the record before the test period, which ends with the last level."""
    read = np.flatnonzero(~np.isnan(panel.level).all(0))
    if len(read):
        span = np.ptp(read) + 1
        cut = (
            read[-1] + 1 - max(1, min(round(recipe.test_years * panel.calendar.year), round(recipe.test_share * span)))
        )
    train = panel.take(steps=cut if len(read) and cut else 1)
    if len(reasons := unusable(train)) == len(panel.wells):
        raise DataError(
            f"No well can be trained once the last {recipe.test_share:.0%} is held out for testing. "
            f"{listed(f'{well}: {why}' for well, why in reasons.items())}. "
            f"Give a longer record, with levels in at least {int(np.ceil(LEAST_READINGS / (1 - recipe.test_share)))} "
            f"{panel.calendar.step}s."
        )
    return train


def record_for(model: Forecaster, panel: Panel) -> Record:
    """Fill and scale those of the model's wells that a panel holds, with the model's drivers."""
    rows = pd.Index(panel.wells).get_indexer(model.wells_)
    panel, columns = panel.take(rows[rows >= 0]), pd.Index(panel.names).get_indexer(model.drivers_)
    panel = replace(panel, names=model.drivers_, drivers=panel.drivers[..., columns])
    return Record.of(panel, model.scaling_, np.flatnonzero(rows >= 0))


def fit_rivals(model: Forecaster, train: Panel) -> dict[str, Member]:
    """Fit the baselines and the paper's two rivals on the rows that the model had."""
    record, recipe = record_for(model, train), model.recipe_
    unseen = unseen_masks(record.level, recipe.validation, record.calendar.year)
    kinds = BASELINES | {name: kind for name, kind in PAPER_RIVALS.items() if record.names or name != "bp_network"}
    rivals = {name: kind(recipe, model.horizon, model.seed) for name, kind in kinds.items()}
    for rival in rivals.values():
        rival.fit(record, unseen)
    return rivals


def origins_after(record: Record, trained_to: int) -> np.ndarray:
    """Return origins [wells, origins] from the last training step to just before the last level."""
    first, last = max(trained_to - record.start, spin_up(record.calendar)), record.last_read[:, -1].max() - 1
    steps = np.unique(np.linspace(first, last, min(last - first + 1, _MOST_ORIGINS)).round().astype(int))
    return np.tile(steps, (len(record.wells), 1))


def run(
    model: Forecaster, rivals: dict[str, Member], panel: Panel, since: int | None = None
) -> dict[str, pd.DataFrame]:
    """Score a model and its rivals after their training period or a later step, with future drivers known and unknown.

    Returns `skill` (a row a well, model, drivers and lead), `scores` (pooled over wells, one step ahead and over all
    leads) and `one_step` (the forecasts at lead 1, beside the readings).
    """
    whole = record_for(model, panel)
    origins = origins_after(whole, model.period_[1] if since is None else since)
    skill, one_step = [], []
    values = origins.shape[1] * model.horizon * model.weather_.years.max() * (1 + len(whole.names))
    for rows in in_chunks(whole, values):
        record, at, wells = whole.take(rows), origins[rows], [model.wells_[k] for k in whole.wells[rows]]
        observed = record.scaling.metres(record.at(record.level, after(at, model.horizon)))
        cases = {
            "known": record.drivers_after(at, model.horizon),
            "unknown": model.weather_.futures(record, at, model.horizon),
        }
        for drivers, futures in cases.items():
            level, *band = Paths(model, model.forecasts_, record, at, futures).band()
            usual = futures.mean(2, keepdims=True)
            levels = {
                name: record.scaling.metres(rival.forecast(record, at, usual)[:, :, 0])
                for name, rival in rivals.items()
            }
            for name, forecast in ({OURS: level} | levels).items():
                rows_of = _skill(forecast, observed, band if name == OURS else None, wells)
                skill.append(rows_of.assign(model=name, drivers=drivers))
            if drivers == "known":
                keys = pd.MultiIndex.from_product(
                    [wells, record.calendar.date(record.start + at[0] + 1)], names=["well", "date"]
                )
                columns = {
                    name: part[..., 0].ravel() for name, part in ({"observed": observed, OURS: level} | levels).items()
                }
                one_step.append(pd.DataFrame(columns, keys).reset_index())
    table = pd.concat(skill, ignore_index=True)
    table = table.loc[
        table["readings"] > 0, ["well", "model", "drivers", "lead", "readings", "rmse", "variance", "coverage"]
    ]
    if table.empty:
        raise DataError(
            "No well with enough early levels to train on has any in the test period at the end of the record."
        )
    return {
        "skill": table.drop(columns="variance"),
        "scores": _scores(table),
        "one_step": pd.concat(one_step, ignore_index=True),
    }


def _skill(level: np.ndarray, observed: np.ndarray, band: list[np.ndarray] | None, wells: list[str]) -> pd.DataFrame:
    inside = (
        np.where(np.isnan(observed), np.nan, (band[0] <= observed) & (observed <= band[1]))
        if band
        else observed * np.nan
    )
    columns = {
        "readings": (~np.isnan(observed)).sum(1),
        "rmse": np.sqrt(mean_of((level - observed) ** 2, 1)),
        "variance": mean_of((observed - mean_of(observed[..., :1], 1)[:, None]) ** 2, 1),
        "coverage": mean_of(inside, 1),
    }
    keys = pd.MultiIndex.from_product([wells, range(1, level.shape[2] + 1)], names=["well", "lead"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, keys).reset_index()


def pooled(skill: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Pool a skill table over its readings, within groups."""
    parts = skill.assign(mse=skill["rmse"] ** 2).filter(["mse", "variance", "coverage"])
    sums = (
        parts.mul(skill["readings"], axis=0)
        .assign(readings=skill["readings"])
        .groupby([skill[k] for k in keys], sort=False)
        .sum(min_count=1)
    )
    means = sums[parts.columns].div(sums["readings"], axis=0)
    return means.assign(rmse=np.sqrt(means["mse"]), readings=sums["readings"]).reset_index()


def _scores(skill: pd.DataFrame) -> pd.DataFrame:
    one_step = skill[(skill["lead"] == 1) & (skill["drivers"] == "known")].assign(test="one step")
    recursive = skill.assign(test="recursive, drivers " + skill["drivers"])
    scores = pooled(pd.concat([one_step, recursive], ignore_index=True), ["test", "model"])
    scores["nse"] = 1 - scores["mse"] / scores["variance"].where(scores["variance"] > 0)
    return scores[["test", "model", "rmse", "mse", "nse", "coverage", "readings"]]


def no_better(skill: pd.DataFrame) -> pd.DataFrame:
    """Return the wells where, over all leads, a baseline did as well as we did: well, drivers, baseline and both RMSEs."""
    rmse = pooled(skill, ["well", "drivers", "model"]).pivot(index=["well", "drivers"], columns="model", values="rmse")
    plain = rmse[list(BASELINES)]
    table = pd.DataFrame({"baseline": plain.idxmin(axis=1), "baseline_rmse": plain.min(axis=1), "rmse": rmse[OURS]})
    return table[table["rmse"] >= table["baseline_rmse"]].reset_index()
