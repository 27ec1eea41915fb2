"""Scenario effects against known truth, and crossing chances against the seasons: python benchmarks/decisions.py [DATA]"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from phreatic import Forecaster, read_levels, synthetic
from phreatic.forecasting import backtest, triggers
from phreatic.forecasting.outlook import Paths
from phreatic.forecasting.record import after
from phreatic.tables.panel import Panel
from phreatic.tables.steps import Calendar


def cuts(thirst, seeds, **settings):
    """Return a row a synthetic well: the true and the estimated effect (m) of a 20% cut after a year, with its range."""
    rows = []
    for seed in seeds:
        field = synthetic.Field(wells=3, months=204, seed=seed, thirst=thirst)
        table, cut = field.table(), field.table(0.8, "2017")
        past, future = table[table["date"] < "2017"], table[table["date"] >= "2017"].drop(columns="level")
        result = Forecaster(**settings).fit(past).scenario(past, future, scale={"pumping": 0.8}).query("lead == 12")
        rows.append(result.assign(truth=(cut["level"] - table["level"])[table["date"] == "2017-12"].to_numpy()))
    return pd.concat(rows)


def crossings(path):
    """Return Brier scores for falling below each well's lowest fifth within a year, over the last four years."""
    panel = Panel.of(read_levels(path), Calendar())
    train = panel.take(steps=-48)
    model = Forecaster().fit_panel(train)
    record = backtest.record_for(model, panel)
    origins, limits = backtest.origins_after(record, model.period_[1])[:, :37], np.nanquantile(train.level, 0.2, axis=1)
    paths = Paths(model, model.forecasts_, record, origins, model.weather_.futures(record, origins, 12))
    then, so_far = triggers.chances(paths, limits, -1)
    steps = after(origins, 12)
    observed = record.scaling.metres(record.at(record.level, steps))
    below = np.where(np.isnan(observed), np.nan, observed < limits[:, None, None])
    past = pd.DataFrame(np.where(np.isnan(train.level), np.nan, train.level < limits[:, None]).T)
    months, coming = train.numbers % 12, (record.start + steps[0]) % 12
    seasonal = past.groupby(months).mean().to_numpy().T[:, coming]
    yearly = past[::-1].rolling(12, 10).max()[::-1].groupby(months).mean().to_numpy().T[:, coming[:, 0]]
    crossed = below.max(2)
    return {
        "each month": np.nanmean((then - below) ** 2),
        "seasonal": np.nanmean((seasonal - below) ** 2),
        "within the year": np.nanmean((so_far[..., -1] - crossed) ** 2),
        "seasonal, within the year": np.nanmean((yearly - crossed) ** 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    data = parser.parse_args().data
    for thirst in 0, 1:
        rows = cuts(thirst, range(200, 215))
        error = rows["difference"] / rows["truth"] - 1
        print(
            f"thirst {thirst}: {len(rows)} wells, {rows['refused'].sum()} refused, bias {error.mean():+.0%}, median error {error.abs().median():.0%}, "
            f"within 20%: {(error.abs() <= 0.2).mean():.0%}, in the 90% range: {rows['truth'].between(rows['lower'], rows['upper']).mean():.0%}"
        )
    for name in ("germany", "switzerland") if data else ():
        print(name, {k: round(float(v), 3) for k, v in crossings(data / "outlook" / name / "network.csv").items()})
