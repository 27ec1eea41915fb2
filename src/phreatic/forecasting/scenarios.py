"""What a change in pumping or weather does to a forecast, in metres."""

from dataclasses import replace
from datetime import date
from statistics import NormalDist

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from phreatic.forecasting.aquifer import Aquifer
from phreatic.forecasting.outlook import Outlook, Paths, given
from phreatic.forecasting.record import Record, spin_up
from phreatic.tables import roles
from phreatic.tables.dates import month_number
from phreatic.tables.errors import DataError, listed
from phreatic.tables.settings import Settings

STRUCTURAL = 0.06  # error allowed for in any effect because the model's form is not the aquifer's, as a share of it
_DRAWN = 0.75  # The draws count the prior twice, between members and within each; set on synthetic wells.
LEAST_VARIATION = 0.02  # of a pump, as a share of its mean
TOGETHER = 0.95  # the correlation from which two pumps cannot be told apart


class Scenario(Settings):
    name: str = "scenario"
    #: Multipliers by driver; `pumping` or `rain` covers every driver with that role.
    scale: dict[str, NonNegativeFloat] = {}
    #: The weather of this year of the history, repeated if the horizon is longer.
    weather_of: int | None = None
    #: When the change begins: a date, or a month's name for its next occurrence. By default, at once.
    start: date | str | None = None
    #: In a config, a table of drivers that replace the baseline's.
    file: str | None = None


def aquifer_of(outlook: Outlook) -> Aquifer:
    if aquifer := outlook.paths.ensemble.aquifer:
        return aquifer
    raise DataError("This needs the default recipe: a network alone may answer more pumping with a higher level.")


def columns_named(names: list[str], wanted: str) -> list[int]:
    if columns := [k for k, name in enumerate(names) if wanted in (name, roles.role(name))]:
        return columns
    raise DataError(f"There is no driver '{wanted}' to change; the model's drivers are {listed(names, 20) or 'none'}.")


def physical(record: Record, scores: np.ndarray) -> np.ndarray:
    """Undo the scaling of drivers [wells, ..., drivers]."""
    shape = (len(scores), *[1] * (scores.ndim - 2), -1)
    return scores * record.scaling.spread[:, 1:].reshape(shape) + record.scaling.centre[:, 1:].reshape(shape)


def _first_lead(outlook: Outlook, start: date | str | None) -> int:
    calendar, numbers = outlook.panel.calendar, outlook.numbers
    if start is None:
        return 0
    if month := month_number(str(start)):
        begun = calendar.month(numbers) == month - 1
    else:
        try:
            begun = numbers >= calendar.number(np.array([start], "datetime64[D]"))
        except ValueError:
            raise DataError(f"start is '{start}'. Write a date such as 2027-06-01, or a month such as June.") from None
    if not begun.any():
        raise DataError(f"It starts in {start}, after the forecast ({calendar.spans(numbers)[0]}). Raise the horizon.")
    return int(begun.argmax())


def _weather_of(outlook: Outlook, year: int) -> np.ndarray:
    """Return drivers [wells, leads, drivers] from the same seasons of one year, with NaN for pumping."""
    panel, calendar = outlook.panel, outlook.panel.calendar
    dates = pd.DatetimeIndex(calendar.date(outlook.numbers))
    same = (
        np.datetime64(f"{year:04}-01-01")
        + (dates.day_of_year.to_numpy() - 1).clip(max=364)
        + 15 * (calendar.step == "month")
    )
    steps = calendar.number(same) - panel.start
    weather = np.array([roles.role(name) != "pumping" for name in panel.names], bool)
    if steps.min() < 0 or steps.max() >= panel.level.shape[1] or np.isnan(panel.drivers[:, steps][..., weather]).all():
        raise DataError(f"The history ({calendar.spans(panel.numbers)[0]}) does not hold the weather of {year}.")
    return np.where(weather, panel.drivers[:, steps], np.nan)


def compare(outlook: Outlook, scenario: Scenario, drivers: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return well, date, lead, baseline, level, difference and its lower and upper ends (m), refused, and a note."""
    aquifer, base, record = aquifer_of(outlook), outlook.paths, outlook.paths.record
    before = physical(record, base.futures)
    wanted, first = before.copy(), _first_lead(outlook, scenario.start)
    if scenario.weather_of is None and drivers is None and not scenario.scale:
        raise DataError("It changes nothing. Give scale, weather_of or a table of drivers.")
    if scenario.weather_of is not None:
        _lay_over(wanted, _weather_of(outlook, scenario.weather_of))
    if drivers is not None:
        _lay_over(wanted, given(base.model, outlook.panel.wells, outlook.numbers, drivers))
    for name, factor in scenario.scale.items():
        wanted[..., columns_named(record.names, name)] *= factor
    wanted[..., :first, :] = before[..., :first, :]
    moved = ~np.isclose(wanted, before, rtol=1e-6, atol=1e-9)
    changed = replace(base, futures=np.where(moved, record.scaling.scores(wanted), base.futures))
    difference, error = _difference(aquifer, base, changed)
    half = NormalDist().inv_cdf((1 + base.model.coverage) / 2) * error
    lower, upper = difference - half, difference + half
    which: np.ndarray = moved.sum((1, 2, 3)) > 0
    if np.isin(np.flatnonzero(which.any(0)), record.having("pumping")).all():  # Then the sign is not in doubt.
        lower = np.where((wanted > before).sum((1, 2, 3, 4))[:, None] == 0, lower.clip(0), lower)
        upper = np.where((wanted < before).sum((1, 2, 3, 4))[:, None] == 0, upper.clip(max=0), upper)

    reasons = [refusal(record, row, which[row], difference[row], error[row]) for row in range(len(which))]
    cautions = [_cautions(record, row, which[row], wanted[row, 0, :, first:]) for row in range(len(which))]
    refused = np.array([bool(reason) for reason in reasons])
    metres = np.where(refused, np.nan, record.scaling.spread[:, 0])[:, None]
    baseline = record.scaling.metres(base.levels.mean(2)[:, 0])
    table = outlook.frame(
        baseline=baseline,
        level=baseline + difference * metres,
        difference=difference * metres,
        lower=lower * metres,
        upper=upper * metres,
    )
    notes = np.array([reason or caution for reason, caution in zip(reasons, cautions, strict=True)])
    return table.assign(refused=refused.repeat(len(outlook.numbers)), note=notes.repeat(len(outlook.numbers)))


def _lay_over(futures: np.ndarray, values: np.ndarray) -> None:
    np.copyto(futures, values[:, None, None], where=~np.isnan(values[:, None, None]))


def _difference(aquifer: Aquifer, base: Paths, changed: Paths) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean change [wells, leads] and its standard error, as z-scores."""
    record, by_year = base.record, (changed.levels - base.levels)[:, 0]
    draws = aquifer.state["draws"][record.wells].astype(float)
    few = slice(None, None, 4)  # The draws differ little by weather year.
    after, before = (
        aquifer.each_member(record, base.origins, paths.futures[:, :, few], draws) for paths in (changed, base)
    )
    low, high = np.quantile((after - before)[:, 0].mean(1), [0.16, 0.84], axis=-1)
    difference = by_year.mean(1)
    beyond = np.abs(changed.extrapolation - base.extrapolation)[:, 0]
    weather = np.minimum(by_year.var(1), changed.levels[:, 0].var(1))  # A scenario that fixes the weather has none.
    return difference, np.sqrt((_DRAWN * (high - low) / 2) ** 2 + weather + (STRUCTURAL * difference) ** 2 + beyond**2)


def refusal(record: Record, row: int, changed: np.ndarray, difference: np.ndarray, error: np.ndarray) -> str:
    """Return why one well's record cannot say what changing these drivers does, or nothing."""
    centre, spread = record.scaling.centre[row, 1:], record.scaling.spread[row, 1:]
    pumps = np.isin(np.arange(len(centre)), record.having("pumping"))
    if (steady := changed & (spread <= LEAST_VARIATION * np.abs(centre) * pumps)).any():
        how = "never varied" if (spread[steady] == 0).all() else f"varied by less than {LEAST_VARIATION:.0%}"
        return (
            f"Refused: {listed(np.array(record.names)[steady])} {how} in the record, so its effect cannot be learned."
        )
    if changed.any() and pumps[changed].all() and error.max() > max(0.9 * np.abs(difference).max(), 0.25):
        return "Refused: the record cannot separate this effect from the weather's or other pumps'; its error is as large as itself."
    return ""


def inseparable(record: Record, row: int) -> list[tuple[int, int]]:
    """Return the pairs of pumps that have always moved together."""
    pumps = [k for k in record.having("pumping") if record.drivers[row, :, k].std() > 0]
    if len(pumps) < 2:
        return []
    together = np.abs(np.corrcoef(record.drivers[row, spin_up(record.calendar) :, pumps])) > TOGETHER
    return [(pumps[a], pumps[b]) for a, b in np.argwhere(np.triu(together, 1))]


def seen_means(record: Record, row: int, length: int) -> np.ndarray:
    """Return the drivers' running means [spells, drivers] over the years in which this well was read."""
    read = np.flatnonzero(~np.isnan(record.level[row]))
    span = slice(read[0], read[-1] + 1) if len(read) else slice(None)
    past = physical(record.take(slice(row, row + 1)), record.drivers[[row], span])[0]
    sums, length = np.cumsum(np.pad(past, [(1, 0), (0, 0)]), axis=0), min(length, len(past))
    return (sums[length:] - sums[:-length]) / length


def _cautions(record: Record, row: int, changed: np.ndarray, wanted: np.ndarray) -> str:
    """Flag inseparable pumps, and drivers [futures, leads, drivers] whose mean has no like over as long in the record."""
    said = [
        f"{record.names[a]} and {record.names[b]} always ran together and are inseparable: only their joint effect is known."
        for a, b in inseparable(record, row)
        if changed[a] or changed[b]
    ]
    means, mean = seen_means(record, row, wanted.shape[1]), wanted.mean((0, 1))
    margin = 0.01 * np.abs(means).mean(0)
    if (outside := changed & ((mean < means.min(0) - margin) | (mean > means.max(0) + margin))).any():
        said.append(
            f"Outside past experience: {listed(np.array(record.names)[outside])} has not been at this mean for so long."
        )
    return " ".join(said)
