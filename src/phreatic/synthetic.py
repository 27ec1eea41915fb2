"""Synthetic wells and waters whose truth is known. The physics here is deliberately not the forecaster's own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve

from phreatic.tables.ions import IONS, equivalent_mass

_SPIN_UP_YEARS = 10
#: Each aquifer's typical water in meq/L, in the order of `IONS`, and how many samples the example has of it.
AQUIFERS = {
    "limestone": ([1.2, 5.6, 2.6, 0.8, 4.6, 4.0], 9),
    "sandstone": ([13.0, 0.9, 0.5, 2.4, 10.4, 1.6], 9),
    "alluvium": ([1.8, 3.2, 1.3, 1.3, 4.3, 0.7], 8),
}


@dataclass(frozen=True)
class Field:
    """Wells under one monsoon climate around one well field.

    Daily rain fills a soil bucket. What spills reaches each well through a gamma response, and pumping lowers it
    through a Hantush response. Slow disturbances and reading errors are added.
    """

    wells: int = 1
    months: int = 192
    seed: int = 0
    thirst: float = 0.0  # how strongly pumping rises in dry summers
    start: int = 2001

    def _daily(self) -> pd.DataFrame:
        first = pd.Timestamp(self.start, 1, 1)
        dates = pd.date_range(first - pd.DateOffset(years=_SPIN_UP_YEARS), first + pd.DateOffset(months=self.months))[
            :-1
        ]
        streams = (np.random.default_rng([self.seed, 0, k]) for k in range(100))  # A longer record starts the same.
        summer = -np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 20) / 365.25)

        def wander(days: float) -> np.ndarray:
            return _wander(next(streams), len(dates), days)

        wet = next(streams).random(len(dates)) < 0.22 + 0.1 * summer
        rain = wet * next(streams).gamma(0.8, 10.5, len(dates)) * np.exp(0.5 * summer + 0.2 * wander(120) - 0.12)
        temperature = 13.5 + 13 * summer + 2.2 * wander(6)
        sunshine = (7.2 + 1.2 * summer - 3.5 * wet + 1.5 * wander(3)).clip(0)
        evaporation = 0.075 * (temperature + 5).clip(0) * (0.6 + sunshine / 14)
        dryness = -pd.Series(rain - 1.9 * np.exp(0.9 * summer)).ewm(span=120).mean().to_numpy()
        demand = 0.08 * summer + 0.13 * wander(500) + 0.04 * wander(30) + 0.2 * self.thirst * dryness * (summer > 0)
        columns = {
            "rain": rain,
            "evaporation": evaporation,
            "temperature": temperature,
            "pressure": 1002 - 10 * summer + 3.5 * wander(4),
            "humidity": (62 + 10 * summer + 14 * wet + 7 * wander(4)).clip(15, 100),
            "sunshine": sunshine,
            "pumping": 20_000 * np.exp(demand),
        }
        return pd.DataFrame(columns, dates.rename("date"))

    def table(self, pumping_factor: float = 1.0, since: str = "1800", noise: float = 1.0) -> pd.DataFrame:
        """Return monthly rows. With another pumping factor from some date, this is the true outcome of that change."""
        daily = self._daily()
        daily.loc[since:, "pumping"] *= pumping_factor
        totals = ("rain", "evaporation", "sunshine")
        drivers = daily.resample("MS").agg({name: "sum" if name in totals else "mean" for name in daily})
        lag, tables = np.arange(0.5, 365 * _SPIN_UP_YEARS), []
        spilled = [_recharge(daily, capacity) for capacity in (30, 55, 80)]
        for well in range(self.wells):
            random = np.random.default_rng([self.seed, 1, well])
            datum, rise, fall, shape, memory, leakage = random.uniform(
                [90, 5, 3, 1.1, 70, 60], [140, 9, 7, 1.8, 200, 250]
            )
            recharge = _response(spilled[well % 3], lag ** (shape - 1) * np.exp(-lag / memory))
            drawdown = _response(daily["pumping"].to_numpy() / 20_000, np.exp(-lag / leakage - 8 / lag) / lag)
            level = datum + 0.6 * rise * recharge - fall * drawdown + 0.12 * noise * _wander(random, len(daily), 150)
            monthly = pd.Series(level, daily.index).resample("MS").mean()
            monthly += 0.04 * noise * np.random.default_rng([self.seed, 2, well]).standard_normal(len(monthly))
            tables.append(drivers.assign(well=f"synthetic-{well + 1}", level=monthly).iloc[12 * _SPIN_UP_YEARS :])
        return pd.concat(tables).reset_index()[["well", "date", "level", *drivers]]


def _wander(random: np.random.Generator, count: int, days: float) -> np.ndarray:
    """Return red noise of unit variance and the given memory."""
    keep = np.exp(-1 / days)
    return fftconvolve(random.standard_normal(count), np.sqrt(1 - keep**2) * keep ** np.arange(8 * days))[:count]


def _recharge(daily: pd.DataFrame, capacity: float) -> np.ndarray:
    soil, spilled = capacity / 2, []
    for rain, demand in zip(daily["rain"].tolist(), daily["evaporation"].tolist(), strict=True):
        soil += rain - demand * min(1, 2 * soil / capacity)
        spilled.append(max(soil - capacity, 0))
        soil = min(soil, capacity)
    return np.array(spilled)


def _response(stress: np.ndarray, impulse: np.ndarray) -> np.ndarray:
    return fftconvolve(stress, impulse / impulse.sum())[: len(stress)]


def example_levels() -> pd.DataFrame:
    """Return a well shaped like the paper's: 192 months, seven drivers, and July to December 2007 unread."""
    table = Field().table()
    table.loc[table["date"].between("2007-07-01", "2007-12-01"), "level"] = np.nan
    return table.round(dict.fromkeys(table.columns[3:], 1) | {"level": 2})


def samples(counts: dict[str, int] | None = None, seed: int = 0, spread: float = 0.14) -> pd.DataFrame:
    """Return charge-balanced analyses (mg/L) from three aquifers; by default 26 of them, like the paper's."""
    random, tables = np.random.default_rng(seed), []
    for source, count in (counts or {name: count for name, (_, count) in AQUIFERS.items()}).items():
        meq = np.array(AQUIFERS[source][0]) * np.exp(
            spread * (random.standard_normal((count, 6)) + random.normal(0, 0.5, (count, 1)))
        )
        meq[:, 3:] *= (meq[:, :3].sum(1) / meq[:, 3:].sum(1))[:, None]
        tables.append(
            pd.DataFrame(meq * [equivalent_mass(ion) for ion in IONS], columns=IONS).round(2).assign(source=source)
        )
    table = pd.concat(tables, ignore_index=True)
    return table.assign(sample=[f"synthetic-{n + 1}" for n in table.index])[["sample", "source", *IONS]]


def example_inrush() -> pd.DataFrame:
    """Return dated samples of an inrush that turns from sandstone to limestone water, and one from old workings."""
    ends = samples({"sandstone": 1, "limestone": 1}, seed=1, spread=0.05)[IONS].to_numpy()
    share = np.array([[0], [0.3], [0.5], [0.7], [1]])
    table = pd.DataFrame(
        [*((1 - share) * ends[0] + share * ends[1]), [160, 620, 300, 35, 2, 3000]], columns=IONS
    ).round(2)
    dates = [*pd.date_range("2016-12-01", periods=5, freq="3D"), pd.NaT]
    return table.assign(sample=[f"synthetic-new-{n + 1}" for n in table.index], date=dates)[["sample", "date", *IONS]]


def is_synthetic(table: pd.DataFrame) -> bool:
    """Say whether a table holds wells or samples that were generated here."""
    return bool(table.iloc[:, 0].astype(str).str.startswith("synthetic").any())
