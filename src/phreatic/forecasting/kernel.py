"""A fused forward and backward pass for a population of LSTMs of mixed sizes, each with a linear head.

With z = [h(t-1), x(t), 1] and zero initial state, a member with H units computes::

    i, f, g, o = sigmoid(Wi z), sigmoid(Wf z), tanh(Wg z), sigmoid(Wo z)
    c(t) = f c(t-1) + i g        h(t) = o tanh c(t)        y(t) = v . h(t) + b

and, from the last step to the first::

    dh = v dy(t) + (W' da(t+1))[:H]        dc = f(t+1) dc(t+1) + dh o (1 - tanh^2 c)
    da = [dc g i (1 - i),  dc c(t-1) f (1 - f),  dc i (1 - g^2),  dh tanh(c) o (1 - o)]
    dW = sum of z da'        dx(t) = (W' da)[H:-1]

A member's weights are one row: W as [len(z), 4H], then v and b. Sequences lie along the last axis and run
sixteen at a time. The backward pass repeats the forward pass block by block, which keeps its working set in
cache and its memory independent of the batch and the population.
"""

from typing import Any

import numpy as np

from phreatic.compute import cores
from phreatic.compute.lanes import WIDTH, inlined, kernel, load, scratch, sigmoid, spread, store, tanh, total, zero

_SPAN = 16  # steps whose weight gradients are summed in registers
_TINY = 1e-20  # adding and removing this flushes a fading gradient before it turns denormal, and slow


@inlined
def _add(sums: Any, a: Any, b: Any, c: Any, d: Any, z: Any) -> Any:
    return sums[0] + a * z, sums[1] + b * z, sums[2] + c * z, sums[3] + d * z


@inlined
def _weigh(sums: Any, w: np.ndarray, at: int, z: Any) -> Any:
    return _add(sums, spread(w, at), spread(w, at + 1), spread(w, at + 2), spread(w, at + 3), z)


@inlined
def _get(array: np.ndarray, row: int) -> Any:
    return load(array, row), load(array, row + 1), load(array, row + 2), load(array, row + 3)


@inlined
def _put(array: np.ndarray, row: int, values: Any) -> None:
    for k in range(4):
        store(array, row + k, values[k])


@inlined
def _product(out: np.ndarray, to: int, width: int, w: np.ndarray, z: np.ndarray, start: int, depth: int) -> None:
    """out[to + r] = sum over k of w[k, r] z[start + k], for r below `width`, a multiple of four."""
    for r in range(0, width - 7, 8):
        low = high = zero(), zero(), zero(), zero()
        for k in range(depth):
            value = load(z, start + k)
            low, high = _weigh(low, w, k * width + r, value), _weigh(high, w, k * width + r + 4, value)
        _put(out, to + r, low)
        _put(out, to + r + 4, high)
    if width % 8:
        low = zero(), zero(), zero(), zero()
        for k in range(depth):
            low = _weigh(low, w, (k + 1) * width - 4, load(z, start + k))
        _put(out, to + width - 4, low)


@inlined
def _outer(dw: np.ndarray, z: np.ndarray, depth: int, da: np.ndarray, width: int, first: int, last: int) -> None:
    """dw[k, r] += sum over the steps from `first` to `last` of z[t, k] da[t, r], lane by lane."""
    for r in range(0, width, 4):
        for k in range(0, depth, 4):
            at = r * depth + 4 * k
            s0, s1, s2, s3 = _get(dw, at), _get(dw, at + 4), _get(dw, at + 8), _get(dw, at + 12)
            for t in range(first, last):
                a, b, c, d = _get(da, t * width + r)
                z0, z1, z2, z3 = _get(z, t * depth + k)
                s0, s1 = _add(s0, a, b, c, d, z0), _add(s1, a, b, c, d, z1)
                s2, s3 = _add(s2, a, b, c, d, z2), _add(s3, a, b, c, d, z3)
            _put(dw, at, s0)
            _put(dw, at + 4, s1)
            _put(dw, at + 8, s2)
            _put(dw, at + 12, s3)


@kernel
def _pass(w: np.ndarray, units: int, x: np.ndarray, y: np.ndarray, dw: np.ndarray, dx: np.ndarray) -> None:
    """Run one member. With an empty `dw`, write y; otherwise read y as dy, and write dw and any dx."""
    steps, inputs, blocks = x.shape[0], x.shape[1], x.shape[2] // WIDTH
    width, used, silent = 4 * units, units + inputs + 1, steps - len(y)
    depth, head = (used + 3) // 4 * 4, used * width
    kept = steps if dw.size else 1
    z, gates, cells = scratch((kept + 1) * depth), scratch(kept * width), scratch((kept + 1) * units * 2)
    back = (units + (inputs if dx.size else 0) + 3) // 4 * 4
    sums, dz, dc = scratch(depth * width + units + 1 if dw.size else 0), scratch(back), scratch(units)
    turned = np.zeros((width, back), np.float32)
    if dw.size:
        sums[:] = 0
        for r in range(width):
            for k in range(min(back, used)):
                turned[r, k] = w[k * width + r]

    for block in range(blocks):
        for j in range(units):
            store(z, j, 0)
            store(cells, 2 * j, 0)
        for t in range(steps):
            now, then = (t, t + 1) if dw.size else (0, 0)
            for k in range(inputs):
                store(z, now * depth + units + k, load(x, (t * inputs + k) * blocks + block))
            for k in range(used - 1, depth):
                store(z, now * depth + k, 1)
            _product(gates, now * width, width, w, z, now * depth, used)
            for j in range(units):
                at = now * width + j
                store(gates, at, sigmoid(load(gates, at)))
                store(gates, at + units, sigmoid(load(gates, at + units)))
                store(gates, at + 2 * units, tanh(load(gates, at + 2 * units)))
                store(gates, at + 3 * units, sigmoid(load(gates, at + 3 * units)))
            out = spread(w, head + units)
            for j in range(units):
                at = now * width + j
                c = load(gates, at + units) * load(cells, 2 * (now * units + j))
                c = c + load(gates, at) * load(gates, at + 2 * units)
                squashed = tanh(c)
                h = load(gates, at + 3 * units) * squashed
                store(cells, 2 * (then * units + j), c)
                store(cells, 2 * (then * units + j) + 1, squashed)
                store(z, then * depth + j, h)
                out = out + spread(w, head + j) * h
            if t >= silent and not dw.size:
                store(y, (t - silent) * blocks + block, out)
        if not dw.size:
            continue

        dz[:] = 0
        dc[:] = 0
        for t in range(steps - 1, -1, -1):
            dy = load(y, (t - silent) * blocks + block) if t >= silent else zero()
            store(sums, depth * width + units, load(sums, depth * width + units) + dy)
            for j in range(units):
                at = t * width + j
                i, f = load(gates, at), load(gates, at + units)
                g, o = load(gates, at + 2 * units), load(gates, at + 3 * units)
                before, squashed = load(cells, 2 * (t * units + j)), load(cells, 2 * ((t + 1) * units + j) + 1)
                store(sums, depth * width + j, load(sums, depth * width + j) + dy * o * squashed)
                dh = load(dz, j) + spread(w, head + j) * dy + _TINY - _TINY
                d = load(dc, j) + dh * o * (1 - squashed * squashed) + _TINY - _TINY
                store(dc, j, d * f)
                store(gates, at, d * g * i * (1 - i))
                store(gates, at + units, d * before * f * (1 - f))
                store(gates, at + 2 * units, d * i * (1 - g * g))
                store(gates, at + 3 * units, dh * squashed * o * (1 - o))
            if t or dx.size:
                _product(dz, 0, back, turned, gates, t * width, width)
            for k in range(inputs if dx.size else 0):
                store(dx, (t * inputs + k) * blocks + block, load(dz, units + k))
            if t % _SPAN == 0:
                _outer(sums, z, depth, gates, width, t, min(t + _SPAN, steps))

    if dw.size:
        for k in range(used):
            for r in range(width):
                dw[k * width + r] = total(load(sums, r // 4 * 4 * depth + 4 * k + r % 4))
        for j in range(units + 1):
            dw[head + j] = total(load(sums, depth * width + j))


def size(units: int, inputs: int) -> int:
    """Return the number of weights in one member."""
    return (units + inputs + 1) * 4 * units + units + 1


def _whole_blocks(array: np.ndarray) -> np.ndarray:
    """Return contiguous float32, with the batch padded to a multiple of the lanes."""
    if spare := -array.shape[-1] % WIDTH:
        array = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, spare)])
    return np.require(array, np.float32, ["C", "W"])


def _run(weights: np.ndarray, units: np.ndarray, x: np.ndarray, y: np.ndarray, dw: np.ndarray, dx: np.ndarray) -> None:
    fits = len(units) == len(weights) == len(y) and len(x) in (1, len(y)) and y.shape[2] == x.shape[3]
    if not fits or y.shape[1] > x.shape[1] or units.min() < 1 or weights.shape[1] < size(units.max(), x.shape[2]):
        raise ValueError(f"weights {weights.shape}, units {units}, inputs {x.shape} and outputs {y.shape} do not agree")
    weights, sizes = np.require(weights, np.float32, ["C", "W"]), units.tolist()
    largest_first = np.argsort(-units).tolist()
    cores.each(lambda m: _pass(weights[m], sizes[m], x[m % len(x)], y[m], dw[m], dx[m]), largest_first)


def forward(weights: np.ndarray, units: np.ndarray, x: np.ndarray, outputs: int) -> np.ndarray:
    """Return each member's output at the last `outputs` steps, as [members, outputs, batch].

    `weights` is [members, at least `size`], `units` is [members] and `x` is [members or 1, steps, inputs, batch].
    """
    padded, members = _whole_blocks(x), len(weights)
    y = np.empty((members, outputs, padded.shape[3]), np.float32)
    _run(weights, units, padded, y, np.empty((members, 0), np.float32), np.empty((members, 0, 0, 0), np.float32))
    return y[..., : x.shape[3]]


def backward(
    weights: np.ndarray, units: np.ndarray, x: np.ndarray, dy: np.ndarray, for_inputs: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients for the weights and, if asked, for each member's inputs, given those for `forward`."""
    padded = _whole_blocks(x)
    dw = np.zeros(weights.shape, np.float32)
    dx = np.empty((len(weights), *(padded.shape[1:] if for_inputs else (0, 0, 0))), np.float32)
    _run(weights, units, padded, _whole_blocks(dy), dw, dx)
    return dw, dx[..., : x.shape[3]]
