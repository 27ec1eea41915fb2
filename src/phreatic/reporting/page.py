"""One self-contained HTML page. Plotly draws each figure when it scrolls into view, or before printing."""

import html
import json
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

BLUE, ORANGE, GREEN, RED, GREY, INK = "#1769aa", "#d97706", "#16876a", "#c0392b", "#8a94a0", "#1f2933"
COLOURS = [BLUE, ORANGE, GREEN, "#9b59b6", RED, "#7a5c3e", "#17a2b8", "#d6589f", "#7c8a1a", GREY]
_NAMES = {
    "phreatic": "phreatic",
    "linear": "Linear model",
    "univariate_lstm": "Univariate LSTM",
    "bp_network": "BP network",
    "window_lstm": "Multivariate LSTM",
    "lstm": "Multivariate LSTM",
    "aquifer": "Water balance",
    "elman": "GA-Elman",
    "ga_elman": "GA-Elman alone",
    "plain_elman": "Plain Elman",
    "discriminant": "Shrunk discriminant",
}
_HEADS = {
    "rmse": "RMSE",
    "mse": "MSE",
    "nse": "NSE",
    "sse": "SSE",
    "val_rmse": "Validation RMSE",
    "sgi": "SGI",
    "chance_below": "Below normal",
    "chance_near": "Near normal",
    "chance_above": "Above normal",
    "chance_past_lower": "Below the limit",
    "chance_past_upper": "Above the limit",
    "backtest_rmse": "Backtest RMSE",
}
_METRES = ("level", "lower", "upper", "difference", "baseline", "limit", "sgi", "lowest", "highest", "bias")
_SHARES = ("coverage", "accuracy", "probability", "chance", "weight")

Figure = dict[str, Any]


def plain(text: object) -> str:
    """Keep users' text as text in a figure, where Plotly would read tags."""
    return html.escape(str(text), quote=False)


def values(column: Iterable[Any]) -> list[Any]:
    """Return a column as compact JSON values."""
    array = np.asarray(column)
    if array.dtype.kind == "M":
        return np.datetime_as_string(array, "D").tolist()
    if array.dtype.kind == "f":
        small = np.abs(array[np.isfinite(array) & (array != 0)]).min(initial=1) < 1e-3
        return np.where(np.isfinite(array), array if small else array.astype(float).round(4), None).tolist()  # type: ignore[call-overload]
    return array.tolist() if array.dtype.kind in "iub" else [plain(item) for item in array]


def line(
    x: Iterable[Any], y: Iterable[Any], name: object, colour: str, width: float = 1.6, **more: Any
) -> dict[str, Any]:
    style = {"color": colour, "width": width, "dash": more.pop("dash", "solid")}
    return {
        "x": values(x),
        "y": values(y),
        "name": plain(name),
        "mode": "lines",
        "line": style,
        "marker": {"color": colour, "size": 4},
    } | more


def band(
    x: Iterable[Any], lower: Iterable[Any], upper: Iterable[Any], name: object, colour: str, **more: Any
) -> dict[str, Any]:
    outline = {"x": values(x) + values(x)[::-1], "y": values(upper) + values(lower)[::-1]}
    style = {"fill": "toself", "fillcolor": colour, "opacity": 0.18, "mode": "none", "hoverinfo": "skip"}
    return outline | style | {"name": plain(name)} | more


def figure(title: str, traces: list[dict[str, Any]], x: str = "", y: str = "", **layout: Any) -> Figure:
    axes = {name: {"title": {"text": text}} | layout.pop(name, {}) for name, text in (("xaxis", x), ("yaxis", y))}
    return {"title": title, "data": traces, "layout": {"height": 300} | axes | layout}


def cell(name: str, value: Any, step: str = "day") -> str:
    """Format a value for the column that it is in, and a date for the step that it stands for."""
    if pd.isna(value):
        return "–"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m}" if step == "month" else str(value.date())
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return _number(name, value)
    return called(value) if name in ("model", "baseline", "member") else str(value)


def _number(name: str, value: float) -> str:
    if name.startswith(("chance", "probability")) and not 0.005 <= value < 0.995:  # Nothing here is certain.
        return "<1%" if value < 0.5 else ">99%"
    if name.startswith(_SHARES):
        return f"{value:.0%}"
    if name in _METRES:
        return f"{value:.2f}"
    if abs(value) >= (10 if name.endswith("rate") else 1e4):
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"


def called(model: str) -> str:
    """Return a model's name as people read it."""
    return _NAMES.get(model) or head(model)


def head(name: str) -> str:
    return _HEADS.get(name) or name[:1].upper() + name[1:].replace("_", " ")


def _table(rows: pd.DataFrame, verbatim: bool = False, step: str = "day") -> Markup:
    """Render a table; with `verbatim`, its headers are users' text."""
    kinds = [' class="number"' if kind.kind in "fi" else "" for kind in rows.dtypes]
    names = [str(name) for name in rows.columns]
    top = "".join(
        f"<th{kind}>{html.escape(name if verbatim else head(name))}</th>"
        for name, kind in zip(names, kinds, strict=True)
    )
    body = "".join(
        "<tr>"
        + "".join(
            f"<td{kind}>{html.escape(cell(name, value, step))}</td>"
            for name, kind, value in zip(names, kinds, row, strict=True)
        )
        + "</tr>"
        for row in zip(*(rows.iloc[:, k].tolist() for k in range(len(names))), strict=True)
    )
    return Markup(f'<div class="wide"><table><thead><tr>{top}</tr></thead><tbody>{body}</tbody></table></div>')


def _figure(spec: Figure) -> Markup:
    data = json.dumps({"data": spec["data"], "layout": spec["layout"]}, separators=(",", ":"), allow_nan=False).replace(
        "<", "\\u003c"
    )
    frame = '<figure><figcaption>{}</figcaption><div class="plot" style="height:{}px"></div><script type="application/json">{}</script></figure>'
    return Markup(frame).format(spec["title"], spec["layout"]["height"], Markup(data))


def render(template: str, context: Mapping[str, Any]) -> str:
    loader = jinja2.PackageLoader("phreatic.reporting")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(
        table=_table, figure=_figure, cell=lambda value, name="", step="day": cell(name, value, step)
    )
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")
    return environment.get_template(template).render(**context, plotly=Markup(plotly))
