"""Accuracy beside the peers, and with parts removed: python benchmarks/accuracy.py DATA JOB [--variant NAME]..."""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import protocol

from phreatic import DataWarning, Forecaster, SourceClassifier
from phreatic.forecasting.recipes import RECIPES

BLEND = RECIPES["default"].forecasters


def without(*names):
    return {"forecasters": {name: weight for name, weight in BLEND.items() if name not in names}}


#: A job's scorer, its estimator, the settings that skip what it does not score, and its variants.
JOBS = {
    "outlook": (
        protocol.score_outlook,
        Forecaster,
        {"simulators": {"free_aquifer": 1}},
        {
            "no-lstm": without("lstm"),
            "no-aquifer": without("aquifer"),
            "no-baselines": without("linear", "last_value", "monthly_mean"),
        },
    ),
    "simulation": (
        protocol.score_simulation,
        partial(Forecaster, step="day", coverage=0.95),
        {"forecasters": {"last_value": 1}},
        {"no-lstm": {"simulators": {"free_aquifer": 1}}, "no-aquifer": {"simulators": {"free_lstm": 1}}},
    ),
    "sources": (
        protocol.score_sources,
        SourceClassifier,
        {},
        {"elman-alone": {"blend": {"elman": 1}}, "no-elman": {"blend": {"extra_trees": 1, "discriminant": 1}}},
    ),
}


class RandomStarts(SourceClassifier):
    """The Elman ensemble as it is without the GA: every input, a middling decay and random initial weights."""

    def fit(self, X, y):
        super().fit(X, y)
        self.members_["elman"] = self.members_["elman"]["plain"]
        return self


def contender(job, variant):
    _, estimator, skipping, variants = JOBS[job]
    if variant == "random-starts":
        return partial(RandomStarts, settings=variants["elman-alone"])
    return estimator if variant == "default" else partial(estimator, settings=skipping | variants[variant])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--variant", action="append", help="default, or a name in JOBS; for sources also random-starts")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    folder = arguments.data / arguments.job
    peers = pd.read_csv(folder / "peers.tsv", sep="\t", index_col=["case", "model"])
    for case in sorted(set(folder.iterdir()) - {folder / "peers.tsv"}):
        table, start = peers.loc[case.stem].copy(), time.perf_counter()
        for variant in arguments.variant or ["default"]:
            table.loc[f"phreatic {variant}"] = JOBS[arguments.job][0](contender(arguments.job, variant), case)
        print(f"\n{case.stem}, {time.perf_counter() - start:.0f} s\n{table.round(3).to_string()}", flush=True)
