"""The parts of the bulletin that are about levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from phreatic.reporting import wells
from phreatic.reporting.page import BLUE, Figure, called, figure, line, values

MOST_DETAILED = 120  # wells, in order of risk, with a full set of figures; the others get their hydrograph
_MOST_POINTS = 200_000  # readings drawn in one page's hydrographs
_LOG = {"type": "log", "exponentformat": "power"}
#: The tables that also go to CSV and xlsx.
EXPORTS = (
    "overview",
    "forecast",
    "scenarios",
    "risk",
    "pumping_limits",
    "drought",
    "responses",
    "skill",
    "scores",
    "live",
    "weights",
    "flags",
)


def section(tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> dict[str, Any]:
    """Arrange the network's tables, and split them into a part for each well in the order of `overview`."""
    overview = tables["overview"]
    rows = {name: table.groupby("well", sort=False).indices for name, table in tables.items() if "well" in table}
    parts = []
    for rank, well in enumerate(overview["well"]):
        wanted = rows if rank < MOST_DETAILED else wells.BRIEF
        own = {name: tables[name].iloc[rows[name][well]] for name in wanted if well in rows.get(name, ())}
        parts.append(wells.part(well, own, facts, _MOST_POINTS // len(overview), rank < MOST_DETAILED))
    return {
        **facts,
        "ours": ", ".join(map(called, facts["members"])),
        "overview": overview.to_dict("records"),
        "end": overview["date"].max(),
        "triggers": overview["chance_crossing"].notna().any(),
        "datums": overview["datum"].unique().tolist(),
        "map": _map(overview.dropna(subset=["x", "y"])),
        "wells": parts,
        "detailed": MOST_DETAILED,
        "scores": tables["scores"],
        "live": tables.get("live_summary"),
        "search": _search(tables) if len(tables["trials"]) else None,
    }


def _map(placed: pd.DataFrame) -> Figure | None:
    if placed.empty:
        return None
    triggered = placed["chance_crossing"].notna().any()
    scale = {
        "colorscale": [[0, BLUE], [0.35, "#e8d98a"], [1, "#c0392b"]],
        "cmin": 0,
        "cmax": 1,
        "colorbar": {"tickformat": ".0%"},
    }
    marker = scale | {"color": values(placed["chance_crossing" if triggered else "chance_below"]), "size": 11}
    trace = line(
        placed["x"],
        placed["y"],
        "",
        BLUE,
        marker=marker,
        text=values(placed["well"]),
        textposition="top center",
        hoverinfo="text",
    )
    degrees = placed["x"].abs().max() <= 180 and placed["y"].abs().max() <= 85
    stretch = 1 / np.cos(np.radians(placed["y"].mean())) if degrees else 1
    title = "Chance of crossing a trigger level" if triggered else "Chance of standing below normal"
    traces = [trace | {"mode": "markers+text" if len(placed) <= 40 else "markers"}]
    return figure(title, traces, "x", "y", height=440, yaxis={"scaleanchor": "x", "scaleratio": float(stretch)})


def _search(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    trials, losses = tables["trials"], tables["losses"]
    best, failed = trials[trials["chosen"]].iloc[0], int((trials["state"] != "complete").sum())
    chosen = f"Chosen: {best['units']} units at rate {best['learning_rate']:g} for {best['epochs']} epochs, with {best['val_rmse']:.3f} m."
    curve = [line(losses["epoch"], losses["loss"], "", BLUE)]
    return {
        "grid": trials.pivot(index="units", columns="learning_rate", values="val_rmse").reset_index(),
        "chosen": chosen + (f" {failed} trials diverged." if failed else ""),
        "losses": figure("Training loss of the chosen trial", curve, "Epoch", yaxis=_LOG),
    }
