"""Each well's own water-balance model, as a small ensemble. It alone knows about pumping."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from phreatic.compute import cores, progress
from phreatic.forecasting import stores
from phreatic.forecasting.member import Member
from phreatic.forecasting.record import Record, after, in_chunks, spin_up

_TRAITS = ["soil", "evaporation", "uptake", "freezing", "percolation", "delayed", "recession", "gain", "sine", "cosine"]
_TRAITS += ["drain_level", "drain", "correction", "offset"]


def priors(record: Record) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return every parameter's mean, standard deviation and form, for the drivers that this record has."""
    table = dict(stores.PRIORS)
    if not len(record.having("evaporation", "temperature")):  # The season of evaporation must then be learned.
        table |= dict.fromkeys(["evaporation_sine", "evaporation_cosine"], (0.0, 0.6, stores.PLAIN))
    rows = list(table.values())
    rows += [(0.0, 0.15, stores.PLAIN), (0.0, 0.1, stores.PLAIN)] * len(record.having("climate"))
    rows += [(0.0, 0.5, stores.PLAIN)] * 2 * len(record.having("river", "other"))
    rows += stores.PUMP_PRIORS * len(record.having("pumping"))
    mean, sd, forms = map(np.array, zip(*rows, strict=True))
    return mean, sd, forms


def forcing(record: Record, drivers: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Arrange drivers [wells, ..., drivers] as the stores read them. `steps` broadcasts against [wells, ...]."""
    centre, spread, normals = (part[..., 1:] for part in vars(record.scaling).values())
    varied, rows = spread > 0, np.arange(len(drivers)).reshape(-1, *[1] * (drivers.ndim - 2))

    def physical(role: str, scores: np.ndarray, otherwise: float) -> np.ndarray:
        """Return the mean of those drivers with a role that varied at each well."""
        used = varied & np.isin(np.arange(len(record.names)), record.having(role))
        shares = used / used.sum(1, keepdims=True).clip(1)
        offset = np.where(used.any(1), (shares * centre).sum(1), otherwise)
        return (np.einsum("w...d,wd->w...", scores, shares * spread).T + offset).T

    def water(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        demand, warmth = np.abs(physical("evaporation", scores, np.nan)), physical("temperature", scores, 20.0)
        heat = np.maximum(warmth + 3, 0.5)
        return physical("rain", scores, 1.0).clip(0), np.where(np.isnan(demand), heat * np.sqrt(heat), demand), warmth

    usual = record.scaling.scores(normals)
    (rain, demand, warmth), (usual_rain, usual_demand, _) = water(drivers), water(usual)
    climate, pumps = record.having("climate"), record.having("pumping")
    # A pump that hardly varied must not be presumed to explain the level with its small wobbles.
    steady = (spread / np.maximum(np.maximum(spread, 0.1 * np.abs(centre)), 1e-30))[:, pumps]
    parts = [
        (rain / usual_rain.mean(1).clip(1e-9)[rows])[..., None],
        (demand / usual_demand.mean(1).clip(1e-9)[rows])[..., None],
        warmth[..., None],
        np.broadcast_to(record.season(steps), (*drivers.shape[:-1], 2)),
        drivers[..., climate] - usual[..., climate][rows, record.calendar.month(record.start + steps)],
        drivers[..., record.having("river", "other")],
        drivers[..., pumps] * steady[rows],
    ]
    return np.ascontiguousarray(np.concatenate(parts, axis=-1))


def past_forcing(record: Record) -> np.ndarray:
    return forcing(record, record.drivers, np.arange(record.steps))


class Aquifer(Member):
    """Stores calibrated to forecast: each member is corrected about every so many months, from its own prior.

    Short intervals teach the next step; long ones teach lasting effects, such as a pump's.
    """

    months_between: tuple[float, ...] = (0, 1, 4, 12, 0.25, 3, 8, 12)
    draws = 64  # from the posterior, for the ranges of scenarios
    label = "Water balances"

    def fit(self, record: Record, unseen: np.ndarray) -> None:
        count = len(self.months_between)
        # Validation versions get half of the members.
        plan = [(v, m) for v in range(len(unseen)) for m in range(count if v == len(unseen) - 1 else count // 2)]
        mean, sd, forms = priors(record)

        def work(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            free = np.empty((len(rows), len(plan), len(mean)))
            draws = np.empty((len(rows), count, self.draws // count, len(mean)))

            forced = lru_cache(8)(lambda row: past_forcing(record.take(slice(row, row + 1)))[0])

            def one(job: int) -> None:
                index, at = divmod(job, len(plan))
                version, member = plan[at]
                random = np.random.default_rng([self.seed, member])
                centre = mean + 0.5 * sd * random.standard_normal(len(mean))
                row = rows[index]
                data, evidence = self._problem(record, row, forced(row), unseen[version, row], member, random)
                scores, precision = stores.calibrate((centre, sd, forms, *data), evidence, 25)
                free[index, at] = centre + sd * scores
                if version == len(unseen) - 1 and draws.size:
                    noise = np.linalg.solve(np.linalg.cholesky(precision).T, random.standard_normal(draws.shape[:1:-1]))
                    draws[index, member] = free[index, at] + sd * noise.T
                progress.report(self.label, job + 1, len(rows) * len(plan))

            with cores.claim():
                cores.each(one, range(len(rows) * len(plan)))
            return free, draws.reshape(len(rows), count * draws.shape[2], len(mean))

        free, draws = cores.in_groups(work, len(record.level))
        self.state = {"parameters": free, "versions": np.array(plan)[:, 0], "draws": draws.astype(np.float32)}

    def _problem(
        self, record: Record, row: int, forced: np.ndarray, hidden: np.ndarray, member: int, random: np.random.Generator
    ) -> tuple[tuple, float]:
        """Return one calibration's data, and how many independent readings it is worth."""
        level, days = record.level[row], record.calendar.days
        read = np.flatnonzero(~np.isnan(level))
        span = slice(max(read[0] - 2 * spin_up(record.calendar), 0), read[-1] + 1)
        level = np.where(hidden, np.nan, level)[span]
        at = np.flatnonzero(~np.isnan(level))
        months = len(np.unique(at * days // 30.4))
        between = self.months_between[member]
        correcting = level.copy()
        correcting[at[random.random(len(at)) * between * len(at) >= months]] = np.nan
        evidence = self._evidence(months, len(at), between)
        data = len(record.having("pumping")), days, forced[span], correcting, at[1:], level[at[1:]], np.ones(1)
        return data, evidence

    def _evidence(self, months: int, readings: int, between: float) -> float:
        return 0.7 * min(readings, months / np.sqrt(np.clip(between, 0.25, 2)))

    def forecast(self, record: Record, origins: np.ndarray, futures: np.ndarray, version: int = -1) -> np.ndarray:
        versions = self.state["versions"]
        chosen = versions == np.unique(versions)[version]
        return self.each_member(record, origins, futures, self.state["parameters"][record.wells][:, chosen]).mean(-1)

    def each_member(self, record: Record, origins: np.ndarray, futures: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Forecast with parameters [wells, members, parameters]; the members are on a new last axis."""
        forms, pumps = priors(record)[2], len(record.having("pumping"))
        levels = np.empty((*futures.shape[:-1], free.shape[1]))
        free, read, origins = (np.array(part, order="C") for part in (free.astype(float), record.level, origins))

        def some(rows: slice) -> None:
            part = record.take(rows)
            ahead = forcing(part, futures[rows], after(origins[rows], futures.shape[3])[:, :, None])
            wells = zip(levels[rows], free[rows], past_forcing(part), read[rows], origins[rows], ahead, strict=True)
            for out, members, *well in wells:
                out[:] = stores.run(members, forms, pumps, record.calendar.days, *well)

        cores.each(some, in_chunks(record, 100 * (record.steps + levels[0, ..., 0].size)))
        return levels

    def pumping_effect(self, record: Record, origins: np.ndarray, futures: np.ndarray) -> np.ndarray:
        """Return the change in level that is due to pumping off its mean."""
        pumps = record.having("pumping")
        if not len(pumps):
            return np.zeros(futures.shape[:-1])
        record, keep = record.unread(), ~np.isin(np.arange(len(record.names)), pumps)
        steady = self.forecast(replace(record, drivers=record.drivers * keep), origins, futures * keep)
        return self.forecast(record, origins, futures) - steady

    def traits(self, record: Record) -> np.ndarray:
        """Return what sets each well apart from the network: its parameters, in prior standard deviations."""
        columns = [list(stores.PRIORS).index(name) for name in _TRAITS if len(self.state["parameters"]) > 1]
        scores = self.state["parameters"][:, self.state["versions"] == self.state["versions"].max()].mean(1)
        return ((scores - scores.mean(0)) / priors(record)[1])[record.wells][:, columns]


class FreeAquifer(Aquifer):
    """Stores calibrated to simulate: never corrected, so their errors last for months and count for less."""

    months_between = (np.inf,) * 6
    draws = 0
    label = "Water balances, free-running"

    def _evidence(self, months: int, readings: int, between: float) -> float:
        return 0.5 * months
