"""A water balance of snow, soil and aquifer stores, corrected by each reading, and its calibration.

Water is counted in days of the well's mean rain, and levels in its standard deviations. In one step:

1. Rain below a threshold temperature lies as snow, and melts by degree-days that vary with the sun.
2. A soil store loses evaporation and spills recharge as it fills. Some rain bypasses it, and some of the
   evaporation that the soil cannot supply is drawn from the aquifer.
3. Part of the recharge is delayed in the unsaturated zone.
4. The aquifer relaxes towards its inflow, and drains faster above a drainage level. Its storativity may change
   at another level.
5. Each pump takes from the aquifer through a delay, and also lowers the level directly through a second one.
6. The error at a reading moves the aquifer and a slowly fading offset.

Pumping has non-negative gains and every store rises with its inflow, so between readings more pumping can only
lower the level. The drain makes recovery saturate when pumping stops.
"""

from typing import Any

import numpy as np

from phreatic.compute import marquardt
from phreatic.compute.lanes import kernel

PLAIN, POSITIVE, SHARE, DELAY = range(4)  # A delay is held as log days.

#: Each parameter's prior mean, standard deviation and form.
PRIORS = {
    "soil": (4.0, 1.0, POSITIVE),
    "evaporation": (-0.3, 0.45, POSITIVE),
    "evaporation_sine": (0.0, 0.25, PLAIN),
    "evaporation_cosine": (0.0, 0.25, PLAIN),
    "bypass": (-2.0, 1.5, SHARE),
    "uptake": (-2.0, 1.5, POSITIVE),
    "freezing": (0.0, 1.5, PLAIN),
    "melt": (0.0, 0.7, POSITIVE),
    "percolation": (3.5, 1.2, DELAY),
    "delayed": (0.0, 1.5, SHARE),
    "recession": (4.7, 1.2, DELAY),
    "gain": (0.0, 1.0, POSITIVE),
    "sine": (0.0, 0.3, PLAIN),
    "cosine": (0.0, 0.3, PLAIN),
    "drain_level": (0.7, 1.0, PLAIN),
    "drain": (-0.5, 1.5, POSITIVE),
    "timing": (0.0, 1.0, SHARE),
    "correction": (1.0, 1.5, SHARE),
    "offset": (-1.0, 1.5, SHARE),
    "fading": (8.0, 1.0, DELAY),
    "base": (0.0, 2.0, PLAIN),
    "knee": (0.5, 1.0, PLAIN),
    "steep": (0.0, 0.5, POSITIVE),
    "width": (0.7, 0.5, POSITIVE),
    "melt_season": (0.0, 0.5, PLAIN),
}
(
    _SOIL, _EVAPORATION, _EVAPORATION_SINE, _EVAPORATION_COSINE, _BYPASS, _UPTAKE, _FREEZING, _MELT, _PERCOLATION,
    _DELAYED, _RECESSION, _GAIN, _SINE, _COSINE, _DRAIN_LEVEL, _DRAIN, _TIMING, _CORRECTION, _OFFSET, _FADING, _BASE,
    _KNEE, _STEEP, _WIDTH, _MELT_SEASON,
) = range(len(PRIORS))  # fmt: skip
COMMON = len(PRIORS)
#: After those, each plain driver has an inflow and a direct gain, and each pump two gains with their delays.
PUMP_PRIORS = [(-1.5, 1.5, POSITIVE), (3.5, 1.5, DELAY), (-2.2, 1.5, POSITIVE), (3.0, 1.3, DELAY)]
WEATHER = 5  # Forcing starts with rain, evaporation, temperature, sine and cosine; then plain drivers, then pumps.
_STORES = 5
_NUDGE = 1e-5


@kernel
def _physical(free: np.ndarray, forms: np.ndarray, days: float) -> np.ndarray:
    """Turn unbounded parameters [parameters, members] into those of one step."""
    p = np.empty(free.shape)
    for i, form in enumerate(forms):
        for n in range(free.shape[1]):
            grown = np.exp(min(max(free[i, n], -20.0), 20.0))
            p[i, n] = free[i, n] if form == PLAIN else grown if form == POSITIVE else grown / (1 + grown)
            if form == DELAY:
                p[i, n] = -np.expm1(-days / grown)
    return p


@kernel
def _started(p: np.ndarray, forcing: np.ndarray, pumps: int, days: float) -> np.ndarray:
    stores = np.zeros((_STORES + 2 * pumps, p.shape[1]))
    for n in range(p.shape[1]):
        stores[1, n] = 0.7 * p[_SOIL, n]
        for k in range(2 * pumps):
            stores[_STORES + k, n] = forcing[: int(366 / days), forcing.shape[1] - pumps + k // 2].mean()
    return stores


@kernel
def _advance(p: np.ndarray, stores: np.ndarray, forcing: np.ndarray, read: np.ndarray, days: float) -> np.ndarray:
    """Move the stores [stores, members] through the steps, in place, and return the levels before correction."""
    members, pumps = p.shape[1], (len(stores) - _STORES) // 2
    plain = forcing.shape[1] - WEATHER - pumps
    levels, inflow, direct = np.empty((len(forcing), members)), np.empty(members), np.empty(members)
    for t in range(len(forcing)):
        rain, demand, warmth, sine, cosine = forcing[t, 0], forcing[t, 1], forcing[t, 2], forcing[t, 3], forcing[t, 4]
        for n in range(members):
            inflow[n], direct[n] = p[_SINE, n] * sine + p[_COSINE, n] * cosine, p[_BASE, n]
        for k in range(plain):
            for n in range(members):
                inflow[n] += p[COMMON + 2 * k, n] * forcing[t, WEATHER + k]
                direct[n] += p[COMMON + 2 * k + 1, n] * forcing[t, WEATHER + k]
        for k in range(2 * pumps):
            at, rate, into = COMMON + 2 * (plain + k), forcing[t, WEATHER + plain + k // 2], direct if k % 2 else inflow
            for n in range(members):
                stores[_STORES + k, n] += p[at + 1, n] * (rate - stores[_STORES + k, n])
                into[n] -= p[at, n] * stores[_STORES + k, n]
        known = read[t] == read[t]
        reading, trust = (read[t], 1.0) if known else (0.0, 0.0)
        for n in range(members):
            # Thresholds are rounded with square roots, which keeps the calibration smooth.
            above = (warmth - p[_FREEZING, n]) / p[_WIDTH, n]
            rounded = np.sqrt(1 + above * above)
            liquid = rain * days * (1 + above / rounded) / 2
            snow, sun = stores[0, n] + rain * days - liquid, max(1 - p[_MELT_SEASON, n] * (cosine - 0.4 * sine), 0.05)
            heat = p[_MELT, n] * sun * (above + rounded) * p[_WIDTH, n] / 2 * days
            melt = snow * heat / np.sqrt(snow * snow + heat * heat + 1e-9)
            water, capacity = liquid + melt, p[_SOIL, n]
            season = max(1 + p[_EVAPORATION_SINE, n] * sine + p[_EVAPORATION_COSINE, n] * cosine, 0.0)
            wanted, soil = p[_EVAPORATION, n] * demand * days * season, stores[1, n] + water * (1 - p[_BYPASS, n])
            lost = soil * wanted / np.sqrt(soil * soil + wanted * wanted + capacity * capacity / 8)
            full = ((soil - lost) / capacity) ** 2
            kept = (soil - lost) / np.sqrt(np.sqrt(1 + full * full))
            recharge = (soil - lost - kept + water * p[_BYPASS, n] - p[_UPTAKE, n] * (wanted - lost)) * (2.5 / days) - 1
            percolating = stores[2, n] + p[_PERCOLATION, n] * (recharge - stores[2, n])
            arriving = p[_GAIN, n] * (recharge + p[_DELAYED, n] * (percolating - recharge)) + inflow[n]
            # Scaled so that a gain of one moves the level about as much whatever the recession.
            before = stores[3, n]
            head = before + np.sqrt(p[_RECESSION, n] * days / 30) * arriving - p[_RECESSION, n] * before
            excess, drain = head + p[_BASE, n] - p[_DRAIN_LEVEL, n], p[_DRAIN, n] * days / 100
            head -= (excess + np.sqrt(excess * excess + 0.5)) / 2 * drain / (1 + drain)
            level = before + p[_TIMING, n] * (head - before)
            high = level + p[_BASE, n] - p[_KNEE, n]
            level += (p[_STEEP, n] - 1) * (high + np.sqrt(high * high + 0.5)) / 2 + stores[4, n] + direct[n]
            error = trust * (reading - level)
            levels[t, n], stores[0, n], stores[1, n], stores[2, n] = level, snow - melt, kept, percolating
            stores[3, n] = head + p[_CORRECTION, n] * (1 - p[_OFFSET, n]) * error
            stores[4, n] = (stores[4, n] + p[_OFFSET, n] * error) * (1 - p[_FADING, n])
    return levels


@kernel
def run(
    free: np.ndarray, forms: np.ndarray, pumps: int, days: float,
    forcing: np.ndarray, read: np.ndarray, origins: np.ndarray, futures: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Follow one well's readings up to each origin, and return levels [origins, futures, leads, members] after it."""
    p = _physical(free, forms, days)
    stores, done = _started(p, forcing, pumps, days), 0
    levels, unread = np.empty((*futures.shape[:3], p.shape[1])), np.full(futures.shape[2], np.nan)
    for o, origin in enumerate(origins):
        _advance(p, stores, forcing[done : origin + 1], read[done : origin + 1], days)
        done = origin + 1
        for k in range(futures.shape[1]):
            ahead, out = _advance(p, stores.copy(), futures[o, k], unread, days).ravel(), levels[o, k].ravel()
            for i in range(len(out)):
                out[i] = ahead[i]
    return levels


@kernel
def _residuals(scores: np.ndarray, data: Any) -> np.ndarray:
    """Return weighted errors and then the prior's, [members, residuals], for prior z-scores [parameters, members]."""
    mean, sd, forms, pumps, days, forcing, read, at, target, weight = data
    free, out = np.empty(scores.shape), np.empty((scores.shape[1], len(at) + len(scores)))
    for i in range(len(scores)):
        for n in range(scores.shape[1]):
            free[i, n], out[n, len(at) + i] = mean[i] + sd[i] * scores[i, n], scores[i, n]
    p = _physical(free, forms, days)
    levels = _advance(p, _started(p, forcing, pumps, days), forcing, read, days)
    for i, t in enumerate(at):
        for n in range(scores.shape[1]):
            out[n, i] = (levels[t, n] - target[i]) * weight[0]
    return out


@kernel
def _error(scores: np.ndarray, data: Any) -> float:
    residuals = _residuals(scores.reshape(-1, 1), data)[0]
    return np.dot(residuals, residuals)


@kernel
def _linearise(scores: np.ndarray, data: Any, _: int) -> tuple[np.ndarray, np.ndarray]:
    size = len(scores)
    nudged = np.empty((size, size + 1))
    for i in range(size):
        for n in range(size + 1):
            nudged[i, n] = scores[i] + _NUDGE * (i == n)
    out = _residuals(nudged, data)
    for n in range(size):
        for i in range(out.shape[1]):
            out[n, i] = (out[n, i] - out[size, i]) / _NUDGE
    return out[:size], out[size]


@kernel
def calibrate(data: Any, evidence: float, iterations: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable prior z-scores and their posterior precision.

    The readings count as `evidence` independent ones, with the variance that their errors have at each iteration.
    """
    scores, weight, damping = np.zeros(len(data[0])), data[-1], 10.0
    sse = _error(scores, data)
    for _ in range(iterations):
        prior = np.dot(scores, scores)
        weight[0] = min(weight[0] * np.sqrt(evidence / max(sse - prior, 1e-12)), 1e3)
        before = _error(scores, data)
        damping, sse, state = marquardt.advance(_error, _linearise, data, 1, scores, max(damping, 0.3), before)
        if state != marquardt.RUNNING or before - sse < 0.05:
            break
    slopes, _residual = _linearise(scores, data, 0)
    return scores, np.dot(slopes, slopes.T)
