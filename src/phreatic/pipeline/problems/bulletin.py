"""The result tables behind the bulletin's level section, from a champion and the latest readings."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.forecasting import backtest, drought, explanation, outlook, pumping, scenarios, triggers
from phreatic.pipeline.config import Forecast, Triggers
from phreatic.pipeline.problems.study import Tables
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.levels import read_drivers
from phreatic.tables.reading import Note, Reading

_MOST_FIELDS = 5  # in the headlines
#: Lower and upper limits, by well.
Sides = tuple[dict[str, float], dict[str, float]]


def limits(asked: Triggers, wells: pd.DataFrame) -> Sides:
    """Return lower and upper limits as heads, by well. A greatest depth is a lower limit."""

    def each(given: float | dict[str, float] | None) -> dict[str, float]:
        if isinstance(given, dict) and (unknown := given.keys() - set(wells.index)):
            raise DataError(f"triggers: there is no well {listed(unknown)}; the wells are {listed(wells.index)}.")
        return given if isinstance(given, dict) else {} if given is None else dict.fromkeys(wells.index, given)

    def heads(depths: dict[str, float]) -> dict[str, float]:
        if loose := [well for well in depths if pd.isna(wells["reference"][well])]:
            raise DataError(
                f"triggers: {listed(loose)} is given as head, with no reference to measure a depth from. Use lower or upper."
            )
        return {well: wells["reference"][well] - depth for well, depth in depths.items()}

    def stricter(pick: Callable[..., float], *both: dict[str, float]) -> dict[str, float]:
        return {well: pick(side[well] for side in both if well in side) for well in both[0] | both[1]}

    lower = stricter(max, each(asked.lower), heads(each(asked.max_depth)))
    return lower, stricter(min, each(asked.upper), heads(each(asked.min_depth)))


def decisions(issued: outlook.Outlook, options: Forecast, sides: Sides, folder: Path) -> tuple[Tables, list[str]]:
    """Return the scenarios, risks and pumping limits that the config asks for, and why any could not be given."""
    tables, refusals, compared = {}, [], []
    for scenario in options.scenarios:
        try:
            with about(f"Scenario '{scenario.name}'"):
                drivers = read_drivers(folder / scenario.file) if scenario.file else None
                compared.append(scenarios.compare(issued, scenario, drivers).assign(scenario=scenario.name))
        except DataError as error:  # One outdated scenario must not cost the month's bulletin.
            refusals.append(str(error))
    if compared:
        tables["scenarios"] = pd.concat(compared, ignore_index=True).set_index(["well", "scenario"]).reset_index()
    lower, upper = ({well: limit for well, limit in side.items() if well in issued.panel.wells} for side in sides)
    if lower or upper:
        tables["risk"] = triggers.risk(issued, lower, upper)
    if lower and issued.paths.ensemble.aquifer and len(issued.paths.record.having("pumping")):
        tables["pumping_limits"] = pumping.limits(issued, lower, options.triggers.risk, options.triggers.pump)
    return tables, refusals


def tables_for(
    issued: outlook.Outlook, tested: Tables, reading: Reading, options: Forecast, folder: Path
) -> tuple[Tables, dict[str, Any]]:
    """Return every table of the section, and the facts that its text needs."""
    model, sides = issued.paths.model, limits(options.triggers, reading.wells)
    tables, notes = decisions(issued, options, sides, folder)
    reference = options.drought_reference or (model.reference_[0], model.reference_[1])
    try:
        tables["drought"] = drought.status(issued, reference)
    except DataError as error:
        notes.append(f"No drought index: {error}")
    if issued.paths.ensemble.aquifer:
        tables |= {"contributions": explanation.contributions(issued), "responses": explanation.responses(issued)}
    panel, record = issued.panel, issued.paths.record
    usual = record.scaling.normals[:, panel.calendar.month(panel.numbers), 0]
    flags = [note for note in reading.notes if note.kind != "read"]
    flags += [Note("", well, "flagged", doubt) for well, doubt in _doubts(issued, tested)]
    tables |= {
        "forecast": issued.table(),
        "history": panel.table()[["well", "date", "level"]].assign(usual=usual.ravel()),
        "flags": pd.DataFrame(flags, columns=Note._fields),
        "no_better": backtest.no_better(tested["skill"]),
        "weights": model.weights_.groupby("well", sort=False).mean().reset_index(),
    }
    _, lower, upper = issued.paths.band(0.5)
    tables["fan"] = issued.frame(lower=lower, upper=upper)
    tables["overview"] = _overview(tables, reading.wells)
    notes += [": ".join(filter(None, (n.file or n.well, n.message))) for n in flags if n.well not in panel.wells]
    if new := sorted(set(reading.wells.index) - set(panel.wells) - set(model.skipped_)):
        notes.append(f"The champion was not trained on {listed(new)}, which is left out.")
    facts = {
        "coverage": model.coverage,
        "step": model.step,
        "risk": options.triggers.risk,
        "reference": reference,
        "notes": notes,
        "members": list(model.forecasts_.members),
    }
    return tested | tables, facts | {"headlines": _headlines(tables, issued, sides, options.triggers.risk)}


def _headlines(tables: Tables, issued: outlook.Outlook, sides: Sides, risk: float) -> list[str]:
    """Say how the network stands, and what may be pumped."""
    overview, said = tables["overview"], []
    first, last = (issued.panel.calendar.spans(issued.numbers[[at]])[0] for at in (0, -1))
    if scored := overview["sgi"].notna().sum():
        said.append(
            f"Wells in drought when last read: {(overview['sgi'] < -1).sum()} of {scored}. "
            f"Likely to stand below normal in {first}: {(overview['chance_below_next'] > 0.5).sum()}."
        )
    if "risk" in tables:
        wells = overview["well"][overview["chance_crossing"] > risk]
        said.append(f"More than {100 * risk:g}% likely to cross a limit by {last}: {listed(wells) or 'no well'}.")
    if absent := sorted(set().union(*sides) - set(issued.panel.wells)):
        said.append(f"Not assessed, for want of a forecast: {listed(absent)}.")
    if "pumping_limits" in tables:
        fields = tables["pumping_limits"].drop_duplicates("field_note").sort_values("field_rate", na_position="first")
        said += fields["field_note"].head(_MOST_FIELDS).tolist()
        if len(fields) > _MOST_FIELDS:
            said.append(
                f"The exported tables cover all {len(fields)} fields, of which {fields['field_rate'].isna().sum()} get no rate."
            )
    return said


def _doubts(issued: outlook.Outlook, tested: Tables) -> Iterator[tuple[str, str]]:
    """Yield each well whose model deserves a second look, and why."""
    names = issued.panel.names
    for row, well in enumerate(issued.panel.wells):
        for a, b in scenarios.inseparable(issued.paths.record, row):
            yield well, f"{names[a]} and {names[b]} always ran together, and are inseparable."
    covered = backtest.pooled(tested["skill"].query("model == 'phreatic' and drivers == 'unknown'"), ["well"])
    for well, share in zip(covered["well"], covered["coverage"], strict=True):
        if share < issued.paths.model.coverage - 0.3:
            yield well, f"In the backtest the band held only {share:.0%} of the readings. The well may have changed."
    for well in tested["live"].query("drift")["well"] if "live" in tested else ():
        yield well, "Drift: the last year's forecasts were much further off than the backtest's."


def _overview(tables: Tables, wells: pd.DataFrame) -> pd.DataFrame:
    """Return a row a well, the most at risk first: of crossing a trigger, and then of standing below normal."""
    last = tables["history"].dropna(subset="level").groupby("well").last()
    table = tables["forecast"].groupby("well").last()[["date", "level", "lower", "upper"]]
    table = table.assign(
        last_read=last["date"],
        last_level=last["level"],
        chance_crossing=np.nan,
        sgi=np.nan,
        chance_below=np.nan,
        chance_below_next=np.nan,
    )
    if "risk" in tables:
        table["chance_crossing"] = tables["risk"].groupby("well")["chance_by"].max()
    if (status := tables.get("drought")) is not None:
        table["sgi"] = status.merge(table["last_read"].rename("date").reset_index()).set_index("well")["sgi"]
        table["chance_below_next"] = status.query("lead == 1").set_index("well")["chance_below"]
        table["chance_below"] = status.groupby("well")["chance_below"].mean()
    table = table.join(wells[["x", "y", "datum"]]).reset_index()
    return table.sort_values(["chance_crossing", "chance_below"], ascending=False, kind="stable", ignore_index=True)
