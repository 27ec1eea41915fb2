"""The parts of the pages that are about water sources."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from phreatic.reporting import diagrams
from phreatic.reporting.page import BLUE, COLOURS, ORANGE, band, called, figure, line
from phreatic.tables.ions import IONS, milliequivalents, water_types

MOST_ROWS = 200
#: The tables that also go to CSV and xlsx, by the name that they have there.
EXPORTS = {"source_scores": "scores", "source_weights": "weights"}


def section(tables: Mapping[str, pd.DataFrame], notes: list[str]) -> dict[str, Any]:
    """Arrange references, weights, scores, answers, folded, and the search's tables where there was one."""
    references, folded = tables["references"], tables["folded"].query("model == 'phreatic'")
    groups = references.groupby("source")
    summary = (
        groups.size()
        .reset_index(name="samples")
        .assign(median_water_type=water_types(milliequivalents(groups[IONS].median())))
    )
    return {
        "notes": notes,
        "piper": diagrams.piper(references),
        "references": summary,
        "weights": tables["weights"],
        "scores": tables["scores"][["test", "model", "accuracy", "brier", "rmse", "mse", "samples"]],
        "confusion": pd.crosstab(folded["source"], folded["named"]).rename_axis(" ").reset_index(),
        "search": _search(tables) if "generations" in tables else None,
    }


def _search(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    generations, losses = tables["generations"], dict(list(tables["losses"].groupby("model")))
    fitness = [
        line(generations["generation"], generations[f"{name}_fitness"], name.title(), colour, mode="lines+markers")
        for name, colour in (("best", BLUE), ("mean", ORANGE))
    ]
    curves = [
        line(rows["epoch"], rows["loss"], called(str(name)), COLOURS[k])
        for k, (name, rows) in enumerate(losses.items())
    ]
    answers = tables["answers"].query("model in ['ga_elman', 'plain_elman']").drop(columns="analysis")
    log = {"type": "log", "exponentformat": "power"}
    return {
        "fitness": figure("GA fitness (1 / SSE) by generation", fitness, "Generation", yaxis=log),
        "losses": figure("Training curves", curves, "Epoch", "Training loss", yaxis=log),
        "epochs": " ".join(
            f"{called(str(k))}: {len(v)} epochs, to a loss of {v['loss'].iloc[-1]:.2g}." for k, v in losses.items()
        ),
        "trials": tables["trials"],
        "outputs": answers.groupby("model").head(MOST_ROWS // 4),
        "limit": f" (the first {MOST_ROWS // 4})" if len(answers) > MOST_ROWS // 2 else "",
    }


def verdict_page(
    references: pd.DataFrame, samples: pd.DataFrame, verdicts: pd.DataFrame, ranges: pd.DataFrame
) -> dict[str, Any]:
    """Arrange new samples, their verdicts and their mixing ranges, which share one index."""
    shown = verdicts.head(MOST_ROWS).assign(number=lambda rows: range(1, len(rows) + 1))
    new = samples.loc[shown.index].assign(number=shown["number"], sample=shown["sample"]).dropna(subset=IONS)
    ranges = ranges[ranges.index.isin(shown.index[shown["verdict"] != "unknown"])]
    text = [
        f"{row.fraction:.0%} ({row.lower:.0%} to {row.upper:.0%}){'' if row.identifiable else ', not identifiable'}"
        for row in ranges.itertuples()
    ]
    fractions = ranges.assign(text=text).pivot(columns="source", values="text")
    fractions.insert(0, " ", shown["sample"])
    columns = ["number", "sample", "verdict", "source", "probability", "water_type", "reasons"]
    return {
        "verdicts": shown[columns].rename(columns={"number": "no."}),
        "limit": f" The first {MOST_ROWS} of {len(verdicts):,} samples are shown." if len(verdicts) > MOST_ROWS else "",
        "piper": diagrams.piper(references, new),
        "stiff": diagrams.stiff(references, new),
        "fractions": fractions if len(fractions) else None,
        "trend": _trend(ranges.join(samples["date"]).dropna(subset="date")) if "date" in samples else None,
    }


def _trend(ranges: pd.DataFrame) -> dict[str, Any] | None:
    if ranges["date"].nunique() < 2:
        return None
    traces = []
    for k, (source, rows) in enumerate(ranges.sort_values("date").groupby("source")):
        colour, times = COLOURS[k % len(COLOURS)], rows["date"].astype(str)
        traces.append(band(times, rows["lower"], rows["upper"], source, colour, showlegend=False))
        traces.append(line(times, rows["fraction"], source, colour, mode="lines+markers"))
    return figure(
        "Mixing fractions over time, with 90% ranges", traces, yaxis={"tickformat": ".0%", "range": [0, 1.02]}
    )
