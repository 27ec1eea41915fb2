"""The Elman network, its derivatives and its Levenberg-Marquardt epochs.

A sample is presented twice, starting from an empty context, with one context weight a hidden unit::

    a = W [x, 1]        h1 = tanh(a)        h2 = tanh(a + u h1)        z = V [h2, 1]

Nothing is carried from sample to sample, so row order cannot matter. A network's weights are one row: W, u, V.
Inputs are [inputs + 1, samples], with a last row of ones.
"""

from typing import Any

import numpy as np

from phreatic.compute import marquardt
from phreatic.compute.lanes import kernel, tanh

_BLOCK = 256  # samples whose Jacobian is held at a time


def size(inputs: int, hidden: int, outputs: int) -> int:
    """Return the number of weights in one network."""
    return hidden * (inputs + 2) + outputs * (hidden + 1)


@kernel
def _forward(w: np.ndarray, hidden: int, outputs: int, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return z, [h2, 1], dh2/da, dh2/du and V."""
    first = hidden * len(x)
    a = np.dot(w[:first].reshape(hidden, len(x)), x)
    h, by_context = np.ones((hidden + 1, x.shape[1])), np.empty(a.shape)
    for j in range(hidden):
        u, drive, state, slope = w[first + j], a[j], h[j], by_context[j]
        for n in range(len(drive)):
            early = tanh(drive[n])
            state[n] = late = tanh(drive[n] + u * early)
            drive[n] = (1 - late * late) * (1 + u * (1 - early * early))
            slope[n] = (1 - late * late) * early
    v = w[first + hidden : first + hidden + outputs * (hidden + 1)].reshape(outputs, hidden + 1)
    return np.dot(v, h), h, a, by_context, v


def logits(w: np.ndarray, hidden: int, outputs: int, x: np.ndarray) -> np.ndarray:
    """Return z as [samples, outputs]."""
    return _forward(np.array(w, float), hidden, outputs, np.ascontiguousarray(x))[0].T


@kernel
def cross_entropy(
    weights: np.ndarray, hidden: np.ndarray, outputs: int, x: np.ndarray, y: np.ndarray, shares: np.ndarray,
    losses: np.ndarray, gradients: np.ndarray,
) -> None:  # fmt: skip
    """Write each network's softmax loss, weighted by its `shares` of the samples, and the gradient of that."""
    for m, units in enumerate(hidden):
        z, h, by_drive, by_context, v = _forward(weights[m], units, outputs, x)
        for n, label in enumerate(y):
            top, total, right = z[0, n], 0.0, z[label, n]
            for c in range(outputs):
                top = max(top, z[c, n])
            for c in range(outputs):
                z[c, n] = np.exp(z[c, n] - top)
                total += z[c, n]
            losses[m] += shares[m, n] * (np.log(total) + top - right)
            for c in range(outputs):
                z[c, n] = shares[m, n] * (z[c, n] / total - (c == label))
        dh, first = np.dot(v.T, z), units * len(x)
        for j in range(units):
            total = 0.0
            for n in range(len(y)):
                by_drive[j, n] *= dh[j, n]
                total += by_context[j, n] * dh[j, n]
            gradients[m, first + j] = total
        np.dot(by_drive, x.T, gradients[m, :first].reshape(units, len(x)))
        np.dot(z, h.T, gradients[m, first + units : first + units + v.size].reshape(v.shape))


@kernel
def _block(data: Any, block: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = data[2], data[3][block * _BLOCK : (block + 1) * _BLOCK]
    return x[:, block * _BLOCK : (block + 1) * _BLOCK].copy(), y


@kernel
def squared_error(w: np.ndarray, data: Any) -> float:
    """Return the logistic outputs' sum of squared errors. `data` is hidden size, outputs, inputs and labels."""
    hidden, outputs, x, y = data
    z, total = _forward(w, hidden, outputs, x)[0], 0.0
    for c in range(outputs):
        for n, label in enumerate(y):
            total += (1 / (1 + np.exp(-z[c, n])) - (c == label)) ** 2
    return total


@kernel
def linearise(w: np.ndarray, data: Any, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the transposed Jacobian [weights, outputs x samples] and the residuals of one block of samples."""
    hidden, outputs = data[0], data[1]
    x, y = _block(data, block)
    z, h, by_drive, by_context, v = _forward(w, hidden, outputs, x)
    count, first = len(y), hidden * len(x)
    slopes, residuals, through = np.zeros((len(w), outputs, count)), np.empty((outputs, count)), np.empty(count)
    for c in range(outputs):
        steep = z[c]
        for n in range(count):
            out = 1 / (1 + np.exp(-z[c, n]))
            residuals[c, n], steep[n] = out - (c == y[n]), out * (1 - out)
        for j in range(hidden + 1):
            for n in range(count):
                slopes[first + hidden + c * (hidden + 1) + j, c, n] = steep[n] * h[j, n]
        for j in range(hidden):
            for n in range(count):
                through[n] = steep[n] * v[c, j] * by_drive[j, n]
                slopes[first + j, c, n] = steep[n] * v[c, j] * by_context[j, n]
            for i in range(len(x)):
                for n in range(count):
                    slopes[j * len(x) + i, c, n] = through[n] * x[i, n]
    return slopes.reshape(len(w), -1), residuals.ravel()


@kernel
def epochs(w: np.ndarray, data: Any, damping: float, goal: float, curve: np.ndarray) -> tuple[float, float, int]:
    """Train in place for up to len(curve) epochs, writing each one's MSE. Return damping, SSE and how it stands."""
    sse, count, state = squared_error(w, data), data[1] * len(data[3]), marquardt.RUNNING
    blocks = (len(data[3]) + _BLOCK - 1) // _BLOCK
    for epoch in range(len(curve)):
        damping, sse, state = marquardt.advance(squared_error, linearise, data, blocks, w, damping, sse)
        if state != marquardt.RUNNING:
            break
        curve[epoch] = sse / count
        if curve[epoch] <= goal:
            return damping, sse, marquardt.GOAL
    return damping, sse, state
