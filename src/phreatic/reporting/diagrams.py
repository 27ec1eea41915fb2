"""Piper and Stiff diagrams."""

from typing import Any

import numpy as np
import pandas as pd

from phreatic.reporting.page import COLOURS, GREY, INK, Figure, figure, line, plain, values
from phreatic.tables.ions import IONS, milliequivalents, shares

GAP = 0.2  # between the two triangles, whose sides are 1
_RISE = np.sqrt(3) / 2
_BARE = {"visible": False, "fixedrange": True}


def piper_points(meq: np.ndarray) -> np.ndarray:
    """Return x and y in the cation triangle, the anion triangle and the diamond, as [3, samples, 2].

    Ca is at (0, 0), Na+K at (1, 0) and Mg on top; HCO3 at (1 + GAP, 0), Cl at (2 + GAP, 0) and SO4 on top. The
    diamond's point is where the lines from both, parallel to the triangles' outer sides, meet.
    """
    na_k, _, mg, cl, _, so4 = shares(meq).T
    left, right = na_k, 1 + GAP + cl + so4  # where those lines cross the base
    corners = [(na_k + mg / 2, mg), (1 + GAP + cl + so4 / 2, so4), ((left + right) / 2, right - left)]
    return np.array([np.column_stack([x, _RISE * y]) for x, y in corners])


def stiff_outline(meq: np.ndarray) -> np.ndarray:
    """Return one water's six corners: Na+K, Ca and Mg down the left; SO4, HCO3 and Cl up the right."""
    return np.column_stack([meq[[0, 1, 2, 5, 4, 3]] * [-1, -1, -1, 1, 1, 1], [2, 1, 0, 0, 1, 2]])


def _frame() -> list[dict[str, Any]]:
    """Draw the outlines and the grid as paths through waters of known composition."""
    corners, traces = np.eye(3), []
    for steps, colour in (np.arange(1, 5) / 5, "#e1e6eb"), ([0, 1], GREY):
        paths = []
        for share in steps:
            for k in range(3):
                ends = share * corners[k] + (1 - share) * np.delete(corners, k, axis=0)
                paths += list(piper_points(np.hstack([ends, ends]))[:2])
            held = [share, 1 - share, 0]
            paths += [
                piper_points(np.array(ends, float))[2]
                for ends in ([held + [1, 0, 0], held + [0, 1, 0]], [[1, 0, 0] + held, [0, 1, 0] + held])
            ]
        x, y = np.concatenate([np.vstack([path, [np.nan] * 2]) for path in paths]).T
        traces.append(line(x, y, "", colour, 1, showlegend=False, hoverinfo="skip"))
    labels = {
        "Ca": (0, -0.07),
        "Na+K": (0.93, -0.07),
        "Mg": (0.45, 0.93),
        "HCO₃": (1.27, -0.07),
        "Cl": (2.2, -0.07),
        "SO₄": (1.77, 0.93),
    }
    labels |= {"Cl+SO₄ ↗": (0.62, 1.55), "↖ Ca+Mg": (1.58, 1.55)}
    x, y = np.array(list(labels.values())).T
    return [*traces, line(x, y, "", INK, mode="text", text=list(labels), showlegend=False, hoverinfo="skip")]


def _points(samples: pd.DataFrame, name: object, marker: dict[str, Any], numbered: bool = False) -> dict[str, Any]:
    x, y = piper_points(milliequivalents(samples)).reshape(-1, 2).T
    trace = line(
        x, y, name, INK, mode="markers", marker=marker, hovertext=values(samples["sample"]) * 3, hoverinfo="text+name"
    )
    return trace | (
        {"mode": "markers+text", "text": values(samples["number"]) * 3, "textposition": "top center"}
        if numbered
        else {}
    )


def piper(references: pd.DataFrame, new: pd.DataFrame | None = None) -> Figure:
    traces, size = _frame(), 7 if len(references) < 200 else 3
    for k, (source, rows) in enumerate(references.groupby("source")):
        traces.append(_points(rows, source, {"color": COLOURS[k % len(COLOURS)], "size": size, "opacity": 0.65}))
    if new is not None:
        traces.append(_points(new, "New samples", {"color": INK, "symbol": "x-thin-open", "size": 8}, len(new) <= 20))
    return figure(
        "Piper diagram (shares of meq/L)",
        traces,
        height=470,
        xaxis=_BARE,
        yaxis=_BARE | {"scaleanchor": "x"},
        margin={"l": 0, "b": 0},
    )


def stiff(references: pd.DataFrame, new: pd.DataFrame) -> Figure:
    """Draw each source's median water, and below them the first new samples."""
    medians = references.groupby("source")[IONS].median()
    names = [
        *medians.index,
        *(f"{number}: {sample}" for number, sample in zip(new["number"], new["sample"], strict=True)),
    ][: len(medians) + 10]
    waters, traces = milliequivalents(pd.concat([medians, new[IONS]])), []
    for k, (name, water) in enumerate(zip(names, waters, strict=False)):
        x, y = stiff_outline(water)[[*range(6), 0]].T
        traces.append(
            line(x, y - 3 * k, name, COLOURS[k % len(COLOURS)] if k < len(medians) else INK, 1, fill="toself")
        )
    rows = {
        "tickvals": [1 - 3 * k for k in range(len(names))],
        "ticktext": [plain(name) for name in names],
        "showgrid": False,
    }
    title = "Stiff diagrams: each source's median, then the new samples"
    legend = "Na+K, Ca, Mg ← meq/L → Cl, HCO₃, SO₄"
    return figure(
        title, traces, legend, height=470, showlegend=False, yaxis=rows, xaxis={"zeroline": True, "zerolinecolor": GREY}
    )
