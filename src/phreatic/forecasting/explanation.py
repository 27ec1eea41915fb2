"""What moved a level, and for how long a change is felt, according to each well's water balance."""

from dataclasses import replace

import numpy as np
import pandas as pd

from phreatic.forecasting.outlook import Outlook
from phreatic.forecasting.record import spin_up
from phreatic.forecasting.scenarios import aquifer_of

STEP = 0.1  # of a driver's mean
_YEARS = 10


def contributions(outlook: Outlook) -> pd.DataFrame:
    """Return well, date, level and the parts (m) that add up to it.

    `mean` is the well's mean level. Each pump's column is the effect of its departing from its mean rate, and
    `weather` is the rest of the water balance, seasons included. `unexplained` is what the readings add.
    """
    aquifer, record, panel = aquifer_of(outlook), outlook.paths.record.unread(), outlook.panel
    pumps, drivers, spread = record.having("pumping"), record.drivers.copy(), record.scaling.spread[:, :1]

    def simulated() -> np.ndarray:
        case = replace(record, drivers=drivers)
        return aquifer.forecast(case, *case.whole())[:, 0, 0] * spread

    drivers[..., pumps] = 0
    so_far = simulated()
    parts = {"weather": so_far}
    # Pumps are turned on one after another, so that the parts add up although drains are not linear.
    for pump in pumps:
        drivers[..., pump] = record.drivers[..., pump]
        parts[record.names[pump]] = (more := simulated()) - so_far
        so_far = more
    mean = np.broadcast_to(record.scaling.centre[:, :1], so_far.shape)
    parts = {"mean": mean, **parts, "unexplained": panel.level - mean - so_far}
    return panel.table()[["well", "date", "level"]].assign(**{name: part.ravel() for name, part in parts.items()})


def responses(outlook: Outlook) -> pd.DataFrame:
    """Return well, driver, months, response (m) to a lasting rise of a tenth, and memory (months to 90% of it)."""
    aquifer, record, model = aquifer_of(outlook), outlook.paths.record.unread(), outlook.paths.model
    calendar, (centre, spread) = record.calendar, (record.scaling.centre, record.scaling.spread)
    leads = round(_YEARS * calendar.year)
    # Starting in each season, and under several years' weather, averages out when recharge happens to fall.
    starts = np.maximum(
        record.steps - 1 - np.rint(np.arange(4)[::-1] * calendar.year / 4).astype(int), spin_up(calendar) - 1
    )
    months = np.array([*range(1, 25), *range(27, 12 * _YEARS + 1, 3)])
    at, tables = np.rint(months * calendar.year / 12).astype(int).clip(1, leads) - 1, []
    for row, well in enumerate(outlook.panel.wells):
        one, origins = record.take(slice(row, row + 1)), starts[None]
        futures = model.weather_.futures(one, origins, leads, 10)
        before = aquifer.forecast(one, origins, futures)
        for k in record.having("rain", "pumping"):
            if not spread[row, 1 + k]:
                continue
            raised = futures.copy()
            raised[..., k] += STEP * (
                centre[row, 1 + k] / spread[row, 1 + k] + futures[..., k] * (k in record.having("rain"))
            )
            curve = (aquifer.forecast(one, origins, raised) - before).mean((0, 1, 2)) * spread[row, 0]
            reached = np.abs(curve) >= 0.9 * abs(curve[-leads // 2 :].mean())
            memory = (reached.argmax() + 1) * 12 / calendar.year
            tables.append(
                {"well": well, "driver": record.names[k], "months": months, "response": curve[at], "memory": memory}
            )
    table = pd.DataFrame(tables, columns=["well", "driver", "months", "response", "memory"]).explode(
        ["months", "response"], ignore_index=True
    )
    return table.astype({"months": int, "response": float})
