"""The parts of the bulletin that are about levels."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from phreatic.reporting.page import BLUE, COLOURS, GREY, INK, NAMES, ORANGE, Figure, band, figure, line

MOST_DETAILED = 200  # wells with a full set of figures; the others get their hydrograph
_MOST_POINTS = 400_000  # readings drawn in one page


def section(tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> dict[str, Any]:
    """Arrange the network's tables, and split them into a part for each well in the order of `overview`."""
    overview = tables["overview"]
    by_well = {name: dict(list(table.groupby("well", sort=False))) for name, table in tables.items() if "well" in table}
    wells = [
        _well(
            well,
            {name: parts[well] for name, parts in by_well.items() if well in parts},
            facts,
            len(overview),
            rank < MOST_DETAILED,
        )
        for rank, well in enumerate(overview["well"])
    ]
    return {
        **facts,
        "overview": overview.to_dict("records"),
        "wells": wells,
        "scores": tables["scores"],
        "search": _search(tables) if len(tables["trials"]) else None,
    }


def _well(
    name: str, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any], count: int, detailed: bool
) -> dict[str, Any]:
    forecast, history = tables["forecast"], tables["history"].tail(_MOST_POINTS // count)
    well = {
        "name": name,
        "note": forecast["note"].iloc[0],
        "flags": tables["flags"]["message"].tolist() if "flags" in tables else [],
        "verdicts": tables["no_better"].to_dict("records") if "no_better" in tables else [],
        "hydrograph": _hydrograph(history, tables, facts),
        "figures": [],
        "forecast": None,
    }
    if detailed:
        well["forecast"] = forecast.drop(columns=["well", "note"]).iloc[:: 1 + len(forecast) // 37]
        well["figures"] = [_fan(history, tables, facts)]
        if "skill" in tables:
            well["figures"] += [_one_step(tables["one_step"]), *_skill(tables["skill"], facts)]
    return well


def _outlook(
    history: pd.DataFrame, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return readings, with their gaps left open, and then the forecast."""
    forecast = tables["forecast"]
    history = history.loc[history["level"].first_valid_index() :]
    sparse = history["level"].isna().mean() > 0.1
    return [
        band(forecast["date"], forecast["lower"], forecast["upper"], f"{facts['coverage']:.0%} band", BLUE),
        line(
            history["date"],
            history["level"],
            "Observed",
            INK,
            1.2,
            mode="lines+markers" if sparse else "lines",
            marker={"size": 2.5},
        ),
        line(forecast["date"], forecast["level"], "Forecast", BLUE, 2),
    ]


def _hydrograph(history: pd.DataFrame, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> Figure:
    traces = _outlook(history, tables, facts)
    gaps = history[history["level"].isna() & history["level"].ffill().notna()]
    if 0 < len(gaps) < len(history) / 4:
        traces.append(line(gaps["date"], gaps["usual"], "Gap: monthly mean, never scored", ORANGE, mode="markers"))
    return figure("Hydrograph", traces, y="Level (m)")


def _fan(history: pd.DataFrame, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> Figure:
    return figure("Outlook", _outlook(history.tail(max(24, 2 * len(tables["forecast"]))), tables, facts), y="Level (m)")


def _one_step(rows: pd.DataFrame) -> Figure:
    traces = [line(rows["date"], rows["observed"], "Observed", INK, mode="markers")]
    for name, colour in zip(rows.filter(["phreatic", "univariate_lstm", "bp_network"]), COLOURS, strict=False):
        traces.append(line(rows["date"], rows[name], NAMES[str(name)], colour, 1.4))
    return figure("Test period, one step ahead", traces, y="Level (m)")


def _skill(skill: pd.DataFrame, facts: Mapping[str, Any]) -> list[Figure]:
    lead, errors, covered = f"Lead ({facts['step']}s)", [], []
    colours = dict(zip(["phreatic", "linear", "monthly_mean", "last_value"], [*COLOURS[:3], GREY], strict=True))
    for (model, drivers), rows in skill[skill["model"].isin(colours)].groupby(["model", "drivers"], sort=False):
        colour, dash = colours[str(model)], "dot" if drivers == "known" else "solid"
        if drivers == "unknown" or model in ("phreatic", "linear"):
            errors.append(
                line(rows["lead"], rows["rmse"], NAMES[str(model)], colour, dash=dash, showlegend=drivers == "unknown")
            )
        if model == "phreatic":
            covered.append(line(rows["lead"], rows["coverage"], f"Drivers {drivers}", colour, dash=dash))
    covered.append(line([1, skill["lead"].max()], [facts["coverage"]] * 2, "Claimed", GREY, 1))
    return [
        figure(
            "Backtest error (dotted: future drivers known)", errors, lead, "RMSE (m)", yaxis={"rangemode": "tozero"}
        ),
        figure("Readings inside the band", covered, lead, yaxis={"tickformat": ".0%", "range": [0, 1.03]}),
    ]


def _search(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    trials, losses = tables["trials"], tables["losses"]
    best, failed = trials[trials["chosen"]].iloc[0], int((trials["state"] != "complete").sum())
    chosen = f"Chosen: {best['units']} units at rate {best['learning_rate']:g}, for {best['epochs']} epochs, with {best['val_rmse']:.3f} m."
    return {
        "grid": trials.pivot(index="units", columns="learning_rate", values="val_rmse").reset_index(),
        "chosen": chosen + (f" {failed} trials diverged." if failed else ""),
        "losses": figure(
            "Training loss of the chosen trial",
            [line(losses["epoch"], losses["loss"], "", BLUE)],
            "Epoch",
            yaxis={"type": "log", "exponentformat": "power"},
        ),
    }
