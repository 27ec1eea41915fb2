"""A fused forward and backward pass for a population of LSTMs of mixed sizes, each with a linear head.

With z = [h(t-1), x(t), 1] and zero initial state, a member with H units computes::

    i, f, g, o = sigmoid(Wi z), sigmoid(Wf z), tanh(Wg z), sigmoid(Wo z)
    c(t) = f c(t-1) + i g        h(t) = o tanh c(t)        y(t) = v . h(t) + b

and, from the last step to the first::

    dh = v dy(t) + (W' da(t+1))[:H]        dc = f(t+1) dc(t+1) + dh o (1 - tanh^2 c)
    da = [dc g i (1 - i),  dc c(t-1) f (1 - f),  dc i (1 - g^2),  dh tanh(c) o (1 - o)]
    dW = sum of z da'        dx(t) = (W' da)[H:-1]

A member's weights are one row: W as [len(z), 4H], then v and b. Sequences lie along the last axis and run
sixteen at a time. The forward pass leaves the gates and c on a tape for the backward pass. Without one, the backward
pass repeats the forward pass a member at a time, with the same result.
"""

from typing import Any

import numpy as np

from phreatic.compute import cores
from phreatic.compute.lanes import (
    WIDTH,
    inlined,
    kernel,
    load,
    prefetch,
    scratch,
    sigmoid,
    spread,
    store,
    tanh,
    total,
    zero,
)

NO_TAPE = np.empty(0, np.float32)
_SPAN = 8  # steps whose weight gradients are summed in registers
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
def _product(out: np.ndarray, width: int, w: np.ndarray, z: np.ndarray, depth: int) -> None:
    """out[r] = sum over k of w[k, r] z[k], for r below `width`, a multiple of four."""
    for r in range(0, width - 7, 8):
        low = high = zero(), zero(), zero(), zero()
        for k in range(depth):
            value = load(z, k)
            low, high = _weigh(low, w, k * width + r, value), _weigh(high, w, k * width + r + 4, value)
        _put(out, r, low)
        _put(out, r + 4, high)
    if width % 8:
        low = zero(), zero(), zero(), zero()
        for k in range(depth):
            low = _weigh(low, w, (k + 1) * width - 4, load(z, k))
        _put(out, width - 4, low)


@inlined
def _outer(
    dw: np.ndarray, z: np.ndarray, depth: int, da: np.ndarray, width: int, steps: int, tape: np.ndarray, row: int
) -> None:
    """dw[k, r] += sum over the steps of z[t, k] da[t, r], lane by lane.

    This is all arithmetic, so meanwhile the tape below `row` is fetched from memory.
    """
    for r in range(0, width, 4):
        for k in range(0, depth, 4):
            at = r * depth + 4 * k
            s0, s1, s2, s3 = _get(dw, at), _get(dw, at + 4), _get(dw, at + 8), _get(dw, at + 12)
            for t in range(steps):
                prefetch(tape, row := row - 1)
                a, b, c, d = _get(da, t * width + r)
                z0, z1, z2, z3 = _get(z, t * depth + k)
                s0, s1 = _add(s0, a, b, c, d, z0), _add(s1, a, b, c, d, z1)
                s2, s3 = _add(s2, a, b, c, d, z2), _add(s3, a, b, c, d, z3)
            _put(dw, at, s0)
            _put(dw, at + 4, s1)
            _put(dw, at + 8, s2)
            _put(dw, at + 12, s3)


@kernel
def _forward(w: np.ndarray, units: int, x: np.ndarray, y: np.ndarray, tape: np.ndarray) -> None:
    """Run one member. Unless the tape is empty, write i, f, g, o and c to it for every block and step."""
    steps, inputs, blocks = x.shape[0], x.shape[1], x.shape[2] // WIDTH
    width, used, silent = 4 * units, units + inputs + 1, steps - len(y)
    z, a, cells = scratch(used), scratch(width), scratch(units)
    for block in range(blocks):
        z[:], cells[:] = 0, 0
        store(z, used - 1, 1)
        for t in range(steps):
            for k in range(inputs):
                store(z, units + k, load(x, (t * inputs + k) * blocks + block))
            skip = 0 if t else units  # h starts at zero
            _product(a, width, w[skip * width :], z[skip * WIDTH :], used - skip)
            for j in range(units):
                store(a, j, sigmoid(load(a, j)))
                store(a, j + units, sigmoid(load(a, j + units)))
                store(a, j + 2 * units, tanh(load(a, j + 2 * units)))
                store(a, j + 3 * units, sigmoid(load(a, j + 3 * units)))
            out = spread(w, used * width + units)
            for j in range(units):
                i, f, g, o = load(a, j), load(a, j + units), load(a, j + 2 * units), load(a, j + 3 * units)
                c = f * load(cells, j) + i * g
                h = o * tanh(c)
                store(cells, j, c)
                store(z, j, h)
                out = out + spread(w, used * width + j) * h
                if tape.size:
                    at = 5 * ((block * steps + t) * units + j)
                    _put(tape, at, (i, f, g, o))
                    store(tape, at + 4, c)
            if t >= silent:
                store(y, (t - silent) * blocks + block, out)


@kernel
def _backward(
    w: np.ndarray, units: int, x: np.ndarray, dy: np.ndarray, tape: np.ndarray, dw: np.ndarray, dx: np.ndarray
) -> None:
    """Write one member's dw and, unless it is empty, dx."""
    steps, inputs, blocks = x.shape[0], x.shape[1], x.shape[2] // WIDTH
    width, used, silent = 4 * units, units + inputs + 1, steps - len(dy)
    depth, back = (used + 3) // 4 * 4, (units + (inputs if dx.size else 0) + 3) // 4 * 4
    z, da, squashed = scratch(_SPAN * depth), scratch(_SPAN * width), scratch(units)
    sums, dv, dz, dc = scratch(depth * width), scratch(units + 1), scratch(back), scratch(units)
    z[:], sums[:], dv[:] = 1, 0, 0
    turned = np.zeros((width, back), np.float32)
    for r in range(width):
        for k in range(min(back, used)):
            turned[r, k] = w[k * width + r]
    slot = 0
    for block in range(blocks - 1, -1, -1):
        dz[:], dc[:] = 0, 0
        for j in range(units):
            store(squashed, j, tanh(load(tape, 5 * (((block + 1) * steps - 1) * units + j) + 4)))
        for t in range(steps - 1, -1, -1):
            push = load(dy, (t - silent) * blocks + block) if t >= silent else zero()
            store(dv, units, load(dv, units) + push)
            for j in range(units):
                at, to = 5 * ((block * steps + t) * units + j), slot * width + j
                (i, f, g, o), s = _get(tape, at), load(squashed, j)
                before = load(tape, at - 5 * units + 4) if t else zero()
                store(squashed, j, tanh(before))
                store(z, slot * depth + j, load(tape, at - 5 * units + 3) * load(squashed, j) if t else zero())
                store(dv, j, load(dv, j) + push * o * s)
                dh = load(dz, j) + spread(w, used * width + j) * push + _TINY - _TINY
                d = load(dc, j) + dh * o * (1 - s * s) + _TINY - _TINY
                store(dc, j, d * f)
                store(da, to, d * g * i * (1 - i))
                store(da, to + units, d * before * f * (1 - f))
                store(da, to + 2 * units, d * i * (1 - g * g))
                store(da, to + 3 * units, dh * s * o * (1 - o))
            if t or dx.size:
                _product(dz, back, turned, da[slot * width * WIDTH :], width)
            for k in range(inputs):
                store(z, slot * depth + units + k, load(x, (t * inputs + k) * blocks + block))
                if dx.size:
                    store(dx, (t * inputs + k) * blocks + block, load(dz, units + k))
            slot += 1
            if slot == _SPAN or t + block == 0:
                _outer(sums, z, depth, da, width, slot, tape, 5 * (block * steps + t) * units)
                slot = 0
    for k in range(used):
        for r in range(width):
            dw[k * width + r] = total(load(sums, r // 4 * 4 * depth + 4 * k + r % 4))
    for j in range(units + 1):
        dw[used * width + j] = total(load(dv, j))


def size(units: int, inputs: int) -> int:
    """Return the number of weights in one member."""
    return (units + inputs + 1) * 4 * units + units + 1


def _whole_blocks(array: np.ndarray) -> np.ndarray:
    """Return contiguous float32, with the batch padded to a multiple of the lanes."""
    if spare := -array.shape[-1] % WIDTH:
        array = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, spare)])
    return np.require(array, np.float32, ["C", "W"])


def tape_for(units: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return where each member's tape starts, and the last one ends, in float32 values."""
    return np.append(0, np.cumsum(units)) * (5 * x.shape[1] * (x.shape[3] + -x.shape[3] % WIDTH))


@kernel
def _share(
    first: int, stride: int, weights: np.ndarray, units: np.ndarray, x: np.ndarray, y: np.ndarray,
    tape: np.ndarray, marks: np.ndarray, dw: np.ndarray, dx: np.ndarray,
) -> None:  # fmt: skip
    """Run one thread's members: forward if `dw` is empty, and otherwise backward, reading y as dy."""
    members = np.arange(first, len(units), stride)
    for m in members[::-1] if dw.size else members:  # The last tapes written are still in cache.
        inputs, own = x[m % len(x)], tape[marks[m] : marks[m + 1]]
        if not dw.size:
            _forward(weights[m], units[m], inputs, y[m], own)
            continue
        if not own.size:
            own = scratch((marks[m + 1] - marks[m]) // WIDTH)
            _forward(weights[m], units[m], inputs, np.empty_like(y[m]), own)
        _backward(weights[m], units[m], inputs, y[m], own, dw[m], dx[m])


def _run(
    weights: np.ndarray, units: np.ndarray, x: np.ndarray, y: np.ndarray, tape: np.ndarray, *gradients: np.ndarray
) -> None:
    marks = tape_for(units, x)
    fits = len(units) == len(weights) == len(y) and len(x) in (1, len(y)) and y.shape[2] == x.shape[3]
    fits = fits and y.shape[1] <= x.shape[1] and not 0 < len(tape) < marks[-1]
    if not fits or units.min() < 1 or weights.shape[1] < size(units.max(), x.shape[2]):
        raise ValueError(f"weights {weights.shape}, units {units}, inputs {x.shape} and outputs {y.shape} do not agree")
    arrays = np.require(weights, np.float32, ["C", "W"]), np.array(units, np.int64), x, y, tape, marks, *gradients
    threads = min(cores.share(), len(units))
    cores.each(lambda first: _share(first, threads, *arrays), range(threads))


def forward(
    weights: np.ndarray, units: np.ndarray, x: np.ndarray, outputs: int, tape: np.ndarray = NO_TAPE
) -> np.ndarray:
    """Return each member's output at the last `outputs` steps, as [members, outputs, batch].

    `weights` is [members, at least `size`], `units` is [members] and `x` is [members or 1, steps, inputs, batch].
    """
    padded = _whole_blocks(x)
    y = np.empty((len(weights), outputs, padded.shape[3]), np.float32)
    _run(weights, units, padded, y, tape, np.empty((0, 0), np.float32), np.empty((0, 0, 0, 0), np.float32))
    return y[..., : x.shape[3]]


def backward(
    weights: np.ndarray, units: np.ndarray, x: np.ndarray, dy: np.ndarray, for_inputs: bool, tape: np.ndarray = NO_TAPE
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients for the weights and, if asked, for each member's inputs, given those for `forward`."""
    padded, dw = _whole_blocks(x), np.zeros(weights.shape, np.float32)
    dx = np.empty((len(weights), *(padded.shape[1:] if for_inputs else (0, 0, 0))), np.float32)
    _run(weights, units, padded, _whole_blocks(dy), tape, dw, dx)
    return dw, dx[..., : x.shape[3]]
