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
# Members run eight at a time in one flat array, a row of eight a quantity. With the rows at constant places, the
# compiler can see that they do not overlap, and vectorises.
_BLOCK = 8
(
    _SNOW, _WETNESS, _PERCOLATING, _HEAD, _SHIFT, _INFLOW, _DIRECT, _LEVEL,
    _SOIL, _EVAPORATION, _EVAPORATION_SINE, _EVAPORATION_COSINE, _BYPASS, _UPTAKE, _FREEZING, _MELT, _PERCOLATION,
    _DELAYED, _RECESSION, _GAIN, _SINE, _COSINE, _DRAIN_LEVEL, _DRAIN, _TIMING, _CORRECTION, _OFFSET, _FADING, _BASE,
    _KNEE, _STEEP, _WIDTH, _MELT_SEASON, _DRIVERS,
) = range(0, (9 + len(PRIORS)) * _BLOCK, _BLOCK)  # fmt: skip
#: After those, each plain driver has an inflow and a direct gain, and each pump two gains with their delays.
PUMP_PRIORS = [(-1.5, 1.5, POSITIVE), (3.5, 1.5, DELAY), (-2.2, 1.5, POSITIVE), (3.0, 1.3, DELAY)]
WEATHER = 5  # Forcing starts with rain, evaporation, temperature, sine and cosine; then plain drivers, then pumps.
_NUDGE = 1e-5


@kernel
def _started(
    free: np.ndarray, first: int, forms: np.ndarray, pumps: int, forcing: np.ndarray, days: float
) -> np.ndarray:
    """Lay out stores, one step's parameters and then the pumps' stores, from unbounded ones [members, parameters]."""
    s = np.zeros(_SOIL + (len(forms) + 2 * pumps) * _BLOCK)
    for n in range(_BLOCK):
        for i, form in enumerate(forms):
            value = free[min(first + n, len(free) - 1), i]
            if form != PLAIN:
                value = np.exp(min(max(value, -20.0), 20.0))
            s[_SOIL + i * _BLOCK + n] = (
                value / (1 + value) if form == SHARE else -np.expm1(-days / value) if form == DELAY else value
            )
        s[_WETNESS + n] = 0.7 * s[_SOIL + n]
        for k in range(2 * pumps):
            s[_SOIL + (len(forms) + k) * _BLOCK + n] = forcing[
                : int(366 / days), forcing.shape[1] - pumps + k // 2
            ].mean()
    return s


@kernel
def _advance(s: np.ndarray, pumps: int, forcing: np.ndarray, read: np.ndarray, days: float) -> np.ndarray:
    """Move a block of members through the steps, in place, and return their levels before correction."""
    plain, levels = forcing.shape[1] - WEATHER - pumps, np.empty((len(forcing), _BLOCK))
    for t in range(len(forcing)):
        rain, demand, warmth, sine, cosine = forcing[t, 0], forcing[t, 1], forcing[t, 2], forcing[t, 3], forcing[t, 4]
        for n in range(_BLOCK):
            s[_INFLOW + n], s[_DIRECT + n] = s[_SINE + n] * sine + s[_COSINE + n] * cosine, s[_BASE + n]
        for k in range(2 * plain):
            gain, driver, into = _DRIVERS + k * _BLOCK, forcing[t, WEATHER + k // 2], _DIRECT if k % 2 else _INFLOW
            for n in range(_BLOCK):
                s[np.uintp(into + n)] += s[np.uintp(gain + n)] * driver
        for k in range(2 * pumps):
            gain, into = _DRIVERS + 2 * (plain + k) * _BLOCK, _DIRECT if k % 2 else _INFLOW
            rate = forcing[t, WEATHER + plain + k // 2]
            for n in range(_BLOCK):
                felt = np.uintp(len(s) + (k - 2 * pumps) * _BLOCK + n)
                s[felt] += s[np.uintp(gain + _BLOCK + n)] * (rate - s[felt])
                s[np.uintp(into + n)] -= s[np.uintp(gain + n)] * s[felt]
        known = read[t] == read[t]
        reading, trust = (read[t], 1.0) if known else (0.0, 0.0)
        for n in range(_BLOCK):
            # Thresholds are rounded with square roots, which keeps the calibration smooth.
            above = (warmth - s[_FREEZING + n]) / s[_WIDTH + n]
            rounded = np.sqrt(1 + above * above)
            liquid = rain * days * (1 + above / rounded) / 2
            snow, sun = s[_SNOW + n] + rain * days - liquid, max(1 - s[_MELT_SEASON + n] * (cosine - 0.4 * sine), 0.05)
            heat = s[_MELT + n] * sun * (above + rounded) * s[_WIDTH + n] / 2 * days
            melt = snow * heat / np.sqrt(snow * snow + heat * heat + 1e-9)
            water, capacity = liquid + melt, s[_SOIL + n]
            season = max(1 + s[_EVAPORATION_SINE + n] * sine + s[_EVAPORATION_COSINE + n] * cosine, 0.0)
            wanted, soil = s[_EVAPORATION + n] * demand * days * season, s[_WETNESS + n] + water * (1 - s[_BYPASS + n])
            lost = soil * wanted / np.sqrt(soil * soil + wanted * wanted + capacity * capacity / 8)
            full = ((soil - lost) / capacity) ** 2
            kept = (soil - lost) / np.sqrt(np.sqrt(1 + full * full))
            recharge = (soil - lost - kept + water * s[_BYPASS + n] - s[_UPTAKE + n] * (wanted - lost)) * (
                2.5 / days
            ) - 1
            percolating = s[_PERCOLATING + n] + s[_PERCOLATION + n] * (recharge - s[_PERCOLATING + n])
            arriving = s[_GAIN + n] * (recharge + s[_DELAYED + n] * (percolating - recharge)) + s[_INFLOW + n]
            # Scaled so that a gain of one moves the level about as much whatever the recession.
            before = s[_HEAD + n]
            head = before + np.sqrt(s[_RECESSION + n] * days / 30) * arriving - s[_RECESSION + n] * before
            excess, drain = head + s[_BASE + n] - s[_DRAIN_LEVEL + n], s[_DRAIN + n] * days / 100
            head -= (excess + np.sqrt(excess * excess + 0.5)) / 2 * drain / (1 + drain)
            level = before + s[_TIMING + n] * (head - before)
            high = level + s[_BASE + n] - s[_KNEE + n]
            level += (s[_STEEP + n] - 1) * (high + np.sqrt(high * high + 0.5)) / 2 + s[_SHIFT + n] + s[_DIRECT + n]
            error = trust * (reading - level)
            s[_LEVEL + n], s[_SNOW + n], s[_WETNESS + n], s[_PERCOLATING + n] = level, snow - melt, kept, percolating
            s[_HEAD + n] = head + s[_CORRECTION + n] * (1 - s[_OFFSET + n]) * error
            s[_SHIFT + n] = (s[_SHIFT + n] + s[_OFFSET + n] * error) * (1 - s[_FADING + n])
        for n in range(_BLOCK):
            levels[t, n] = s[_LEVEL + n]
    return levels


@kernel
def run(
    free: np.ndarray, forms: np.ndarray, pumps: int, days: float,
    forcing: np.ndarray, read: np.ndarray, origins: np.ndarray, futures: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Follow one well's readings up to each origin, and return levels [origins, futures, leads, members] after it."""
    levels, unread = np.empty((*futures.shape[:3], len(free))), np.full(futures.shape[2], np.nan)
    for first in range(0, len(free), _BLOCK):
        s, done = _started(free, first, forms, pumps, forcing, days), 0
        for o, origin in enumerate(origins):
            _advance(s, pumps, forcing[done : origin + 1], read[done : origin + 1], days)
            done = origin + 1
            for k in range(futures.shape[1]):
                ahead = _advance(s.copy(), pumps, futures[o, k], unread, days)
                for lead in range(len(ahead)):
                    for n in range(min(_BLOCK, len(free) - first)):
                        levels[o, k, lead, first + n] = ahead[lead, n]
    return levels


@kernel
def _residuals(scores: np.ndarray, data: Any) -> np.ndarray:
    """Return weighted errors and then the prior's, [members, residuals], for prior z-scores [members, parameters]."""
    mean, sd, forms, pumps, days, forcing, read, at, target, weight = data
    free, out = np.empty(scores.shape), np.empty((len(scores), len(at) + len(mean)))
    for n in range(len(scores)):
        for i in range(len(mean)):
            free[n, i], out[n, len(at) + i] = mean[i] + sd[i] * scores[n, i], scores[n, i]
    for first in range(0, len(free), _BLOCK):
        levels = _advance(_started(free, first, forms, pumps, forcing, days), pumps, forcing, read, days)
        for n in range(min(_BLOCK, len(free) - first)):
            for i, t in enumerate(at):
                out[first + n, i] = (levels[t, n] - target[i]) * weight[0]
    return out


@kernel
def _error(scores: np.ndarray, data: Any) -> float:
    residuals = _residuals(scores.reshape(1, -1), data)[0]
    return np.dot(residuals, residuals)


@kernel
def _linearise(scores: np.ndarray, data: Any, _: int) -> tuple[np.ndarray, np.ndarray]:
    size = len(scores)
    nudged = np.empty((size + 1, size))
    for i in range(size):
        for n in range(size + 1):
            nudged[n, i] = scores[i] + _NUDGE * (i == n)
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
        change = min(np.sqrt(evidence / max(sse - prior, 1e-12)), 1e3 / weight[0])
        weight[0] *= change
        before = prior + (sse - prior) * change**2
        damping, sse, state = marquardt.advance(_error, _linearise, data, 1, scores, max(damping, 0.3), before)
        if state != marquardt.RUNNING or before - sse < 0.05:
            break
    slopes, _residual = _linearise(scores, data, 0)
    return scores, np.dot(slopes, slopes.T)
