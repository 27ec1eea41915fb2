"""Each paper's claim over many seeds, on real data: python benchmarks/claims.py DATA [--seeds 20]"""

import argparse
import warnings
from pathlib import Path

import pandas as pd

from phreatic import DataWarning, Forecaster, SourceClassifier, read_levels, read_samples
from phreatic.forecasting import backtest
from phreatic.forecasting.recipes import RECIPES
from phreatic.identification import validation
from phreatic.tables.panel import Panel
from phreatic.tables.steps import Calendar


def levels(data, seed):
    """Return each model's one-step test RMSE (m)."""
    panel = Panel.of(read_levels(data / "records/seppe_one_well_2001_2016.csv"), Calendar())
    train = backtest.training_part(panel, RECIPES["paper"])
    model = Forecaster(recipe="paper", seed=seed).fit_panel(train)
    scores = backtest.run(model, backtest.fit_rivals(model, train), panel)["scores"]
    return scores.query("test == 'one step'").set_index("model")["rmse"]


def sources(data, seed):
    """Return epochs, training MSE, mean test SSE and test accuracy for both networks."""
    samples = read_samples(data / "sources/coal_mine.csv")
    test = validation.held_out(samples, seed)
    model = SourceClassifier(recipe="paper", seed=seed).fit(samples[~test], samples["source"][~test])
    table = validation.scores(validation.answers(model, samples[~test], samples[test]), 4).set_index("model")
    curves = {"ga_elman": model.members_["elman"]["curve"], "plain_elman": model.members_["elman"]["plain"]["curve"]}
    rows = {
        name: {
            "epochs": len(curve),
            "train_mse": curve[-1],
            "test_sse": table["brier"][name],
            "accuracy": table["accuracy"][name],
        }
        for name, curve in curves.items()
    }
    return pd.DataFrame(rows).stack()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    rmse, elman = (
        pd.DataFrame([job(arguments.data, seed) for seed in range(arguments.seeds)]) for job in (levels, sources)
    )
    for table in rmse, elman:
        print(table.agg(["median", "mean", "min", "max"]).T.to_string(float_format="{:.3g}".format), end="\n\n")
    for better, worse in ("phreatic", "univariate_lstm"), ("univariate_lstm", "bp_network"), ("phreatic", "last_value"):
        print(f"{better} < {worse}: {(rmse[better] < rmse[worse]).sum()} of {len(rmse)} seeds")
    for name in "epochs", "train_mse", "test_sse":
        print(f"GA lowers {name}: {(elman[name, 'ga_elman'] < elman[name, 'plain_elman']).sum()} of {len(elman)} seeds")
