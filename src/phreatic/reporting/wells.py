"""One well's part of the bulletin."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from phreatic.reporting.page import BLUE, COLOURS, GREEN, GREY, INK, ORANGE, RED, Figure, band, called, figure, line

Tables = Mapping[str, pd.DataFrame]
BRIEF = ("forecast", "history", "flags", "no_better", "risk", "pumping_limits")  # all that a well without detail reads
_SHARE = {"tickformat": ".0%", "range": [0, 1.03]}


def part(name: str, tables: Tables, facts: Mapping[str, Any], points: int, detailed: bool) -> dict[str, Any]:
    def records(table: str) -> list[dict]:
        return tables[table].to_dict("records") if table in tables else []

    history = tables["history"].loc[tables["history"]["level"].first_valid_index() :].tail(points)
    well = {
        "name": name,
        "note": tables["forecast"]["note"].iloc[0],
        "flags": [row["message"] for row in records("flags")],
        "verdicts": records("no_better"),
        "risks": list({row["side"]: row for row in records("risk")}.values()),
        "limits": records("pumping_limits"),
        "hydrograph": _hydrograph(history, tables, facts),
        "figures": [],
        "forecast": None,
        "scenarios": None,
    }
    if detailed:
        recent = history.tail(max(24, 2 * len(tables["forecast"])))
        well["figures"] = [figure("Outlook", _outlook(recent, tables, facts, True), y="Level (m)")]
        well["figures"] += [draw(tables[table], facts) for table, draw in _FIGURES if table in tables]
        well["forecast"] = _by_lead(tables)
        if "scenarios" in tables:
            last = tables["scenarios"].drop_duplicates("scenario", keep="last")
            well["scenarios"] = last[["scenario", "date", "difference", "lower", "upper", "note"]]
    return well


def _by_lead(tables: Tables) -> pd.DataFrame:
    table = tables["forecast"][["date", "level", "lower", "upper"]]
    if "risk" in tables:
        table = table.merge(
            tables["risk"].pivot(index="date", columns="side", values="chance").add_prefix("chance_past_"), on="date"
        )
    if "drought" in tables:
        table = table.merge(tables["drought"].drop(columns=["well", "lead"]), on="date")
    return table.iloc[:: 1 + len(table) // 37]


def _outlook(
    history: pd.DataFrame, tables: Tables, facts: Mapping[str, Any], fan: bool = False
) -> list[dict[str, Any]]:
    """Return readings, with their gaps left open, and then the forecast and any limits."""
    forecast, sparse = tables["forecast"], history["level"].isna().mean() > 0.1
    traces = [band(forecast["date"], forecast["lower"], forecast["upper"], f"{facts['coverage']:.0%} band", BLUE)]
    if fan and "fan" in tables:
        traces.append(band(forecast["date"], tables["fan"]["lower"], tables["fan"]["upper"], "50%", BLUE, opacity=0.3))
    traces += [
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
    if "risk" in tables:
        span = pd.Series([history["date"].iloc[0], forecast["date"].iloc[-1]])
        limits = tables["risk"]["limit"].unique()
        traces += [
            line(span, [limit] * 2, "Limit", RED, 1, dash="dash", showlegend=not k) for k, limit in enumerate(limits)
        ]
    return traces


def _hydrograph(history: pd.DataFrame, tables: Tables, facts: Mapping[str, Any]) -> Figure:
    traces = _outlook(history, tables, facts)
    gaps = history[history["level"].isna() & history["level"].bfill().notna()]  # none after the last reading
    if 0 < len(gaps) < len(history) / 4:
        traces.append(line(gaps["date"], gaps["usual"], "Gap: monthly mean, never scored", ORANGE, mode="markers"))
    return figure("Hydrograph", traces, y="Level (m)")


def _scenarios(rows: pd.DataFrame, facts: Mapping[str, Any]) -> Figure:
    traces = []
    for k, (name, one) in enumerate(rows[~rows["refused"]].groupby("scenario", sort=False)):
        colour = COLOURS[(k + 1) % len(COLOURS)]
        traces += [
            band(one["date"], one["lower"], one["upper"], name, colour, showlegend=False),
            line(one["date"], one["difference"], name, colour),
        ]
    title = (
        f"Scenarios against the baseline, with {facts['coverage']:.0%} ranges"
        if traces
        else "Every scenario was refused here"
    )
    return figure(title, traces, y="Difference (m)", showlegend=True, yaxis={"zeroline": True, "zerolinecolor": GREY})


def _drought(rows: pd.DataFrame, facts: Mapping[str, Any]) -> Figure:
    past, ahead = rows[rows["lead"] <= 0].tail(240), rows[rows["lead"] > 0]
    traces = [
        line(part["date"], part["sgi"], name, colour, type="bar", marker={"color": colour})
        for part, name, colour in (
            (past[past["sgi"] >= 0], "Above", "#9cc3e4"),
            (past[past["sgi"] < 0], "Below", ORANGE),
            (ahead, "Forecast", BLUE),
        )
    ]
    title = "Standardised groundwater index, against {} to {}".format(*facts["reference"])
    return figure(title, traces, y="SGI", barmode="overlay", bargap=0)


def _contributions(rows: pd.DataFrame, _: object) -> Figure:
    rows = rows.loc[rows["level"].first_valid_index() :].tail(180)
    names = rows.columns.drop(["well", "date", "level", "mean", "unexplained"])
    traces = [line(rows["date"], rows[name], name, COLOURS[k % len(COLOURS)], 1.3) for k, name in enumerate(names)]
    return figure(
        "What moved the level from its mean",
        [line(rows["date"], rows["unexplained"], "unexplained", GREY, 1), *traces],
        y="m",
    )


def _responses(rows: pd.DataFrame, _: object) -> Figure:
    traces = [
        line(
            one["months"],
            one["response"],
            f"{name}: memory {one['memory'].iloc[0]:.0f} months",
            COLOURS[k % len(COLOURS)],
        )
        for k, (name, one) in enumerate(rows.groupby("driver", sort=False))
    ]
    reach = {"range": [0, float(min(120, max(24, 2 * rows["memory"].max())))]}
    return figure("Response to a lasting 10% rise", traces, "Months", "m", showlegend=True, xaxis=reach)


def _one_step(rows: pd.DataFrame, _: object) -> Figure:
    traces = [line(rows["date"], rows["observed"], "Observed", INK, mode="markers")]
    for name, colour in zip(rows.filter(["phreatic", "univariate_lstm", "bp_network"]), COLOURS, strict=False):
        traces.append(line(rows["date"], rows[name], called(str(name)), colour, 1.4))
    return figure("Test period, one step ahead", traces, y="Level (m)")


def _errors(skill: pd.DataFrame, facts: Mapping[str, Any]) -> Figure:
    colours, traces = {"phreatic": BLUE, "linear": ORANGE, "monthly_mean": GREEN, "last_value": GREY}, []
    for (model, drivers), rows in skill[skill["model"].isin(colours)].groupby(["model", "drivers"], sort=False):
        if (blind := drivers == "unknown") or model in ("phreatic", "linear"):
            traces.append(
                line(
                    rows["lead"],
                    rows["rmse"],
                    called(model),
                    colours[model],
                    dash="solid" if blind else "dot",
                    showlegend=blind,
                )
            )
    return figure(
        "Backtest error (dotted: future drivers known)",
        traces,
        f"Lead ({facts['step']}s)",
        "RMSE (m)",
        yaxis={"rangemode": "tozero"},
    )


def _coverage(skill: pd.DataFrame, facts: Mapping[str, Any]) -> Figure:
    traces = [
        line(rows["lead"], rows["coverage"], f"Drivers {drivers}", BLUE, dash="dot" if drivers == "known" else "solid")
        for drivers, rows in skill[skill["model"] == "phreatic"].groupby("drivers")
    ]
    traces.append(line([1, skill["lead"].max()], [facts["coverage"]] * 2, "Claimed", GREY, 1))
    return figure("Backtest readings inside the band", traces, f"Lead ({facts['step']}s)", yaxis=_SHARE)


_FIGURES = [
    ("scenarios", _scenarios),
    ("drought", _drought),
    ("contributions", _contributions),
    ("responses", _responses),
    ("one_step", _one_step),
    ("skill", _errors),
    ("skill", _coverage),
]
