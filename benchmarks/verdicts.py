"""Unknown waters, known ones and blends, on the coal mine's samples: python benchmarks/verdicts.py DATA"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from phreatic import DataWarning, SourceClassifier
from phreatic.tables.ions import IONS

DISTINCT = "roof_sandstone"  # The mine's other three aquifers overlap.


def fitted(table):
    return SourceClassifier().fit(table[IONS], table["source"])


def blends(test, random):
    """Mix held-out samples of the distinct aquifer with held-out samples of the others."""
    pairs = test.query("source == @DISTINCT").merge(test.query("source != @DISTINCT"), "cross", suffixes=("_1", "_2"))
    share = random.uniform(0.3, 0.7, len(pairs))
    waters = {ion: share * pairs[f"{ion}_1"] + (1 - share) * pairs[f"{ion}_2"] for ion in IONS}
    return pd.DataFrame(waters), share, pairs["source_2"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    table, random = pd.read_csv(Path(sys.argv[1]) / "sources/coal_mine.csv"), np.random.default_rng(0)
    for source, withheld in table.groupby("source"):
        print(
            source,
            "withheld:",
            fitted(table.drop(withheld.index)).identify(withheld)["verdict"].value_counts().to_dict(),
        )
    known, mixed = [], []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(table, table["source"]):
        model, (waters, share, other) = fitted(table.iloc[train]), blends(table.iloc[test], random)
        known.append(model.identify(table.iloc[test]).assign(truth=table["source"]))
        fractions = model.mixing(waters)
        second = fractions.to_numpy()[fractions.index, fractions.columns.get_indexer(other)]
        mixed.append(
            model.identify(waters).assign(
                distinct=(fractions[DISTINCT] - share).abs(), other=np.abs(second - 1 + share)
            )
        )
    known, mixed = pd.concat(known), pd.concat(mixed)
    print(
        "held out:",
        known["verdict"].value_counts().to_dict(),
        "wrongly identified:",
        len(known.query("verdict == 'identified' and source != truth")),
    )
    print(
        "blends:",
        mixed["verdict"].value_counts().to_dict(),
        "mean errors:",
        mixed[["distinct", "other"]].mean().round(3).to_dict(),
    )
    print("distinct fraction within 0.12:", (mixed["distinct"] <= 0.12).mean().round(2))
