"""Levenberg-Marquardt for one small least-squares problem, to be inlined into a kernel."""

from typing import Any

import numpy as np
from numba import njit

from phreatic.compute.lanes import kernel

MOST_DAMPING = 1e10
RUNNING, GOAL, FLAT, STUCK, FAILED = range(5)
_1, _2, _3 = np.arange(1, 4, dtype=np.uintp)  # Unsigned indices need no test for counting from the end.
ENDINGS = ("epoch limit", "goal", "minimum gradient", "maximum damping", "failed")


@kernel
def solve(matrix: np.ndarray, damping: float, right: np.ndarray) -> np.ndarray:
    """Solve (matrix + damping I) x = right by Cholesky. A singular system gives NaN; it does not raise.

    At these sizes LAPACK's call and copies cost more than the arithmetic.
    """
    size = len(right)
    # The right-hand side rides along as one more row; rows go four at a time, so three are spare.
    lower, x = np.zeros((size + 4, size)), np.empty(size)
    for j in range(size):
        for k in range(np.uintp(j + 1)):
            lower[j, k] = matrix[j, k]
        lower[j, j] += damping
        lower[size, j] = right[j]
    for j in range(np.uintp(size)):
        pivot = 0.0
        for i in range(j, np.uintp(size + 1), np.uintp(4)):
            above, first, second, third, fourth = lower[j], lower[i], lower[i + _1], lower[i + _2], lower[i + _3]
            a = b = c = d = 0.0
            for k in range(j):
                a += first[k] * above[k]
                b += second[k] * above[k]
                c += third[k] * above[k]
                d += fourth[k] * above[k]
            if i == j:
                pivot = 1 / np.sqrt(first[j] - a)
            first[j] = pivot if i == j else (first[j] - a) * pivot
            second[j], third[j], fourth[j] = (second[j] - b) * pivot, (third[j] - c) * pivot, (fourth[j] - d) * pivot
    rest = lower[size]
    for j in range(size - 1, -1, -1):
        row = lower[j]
        x[j] = value = rest[j] * row[j]
        for k in range(np.uintp(j)):
            rest[k] -= row[k] * value
    return x


@njit(inline="always")
def advance(
    error: Any, linearise: Any, data: Any, blocks: int, w: np.ndarray, damping: float, sse: float
) -> tuple[float, float, int]:
    """Take one step in place, raising the damping until the error falls. Return damping, error and how it stands.

    `error(w, data)` is the sum of squares. `linearise(w, data, block)` gives the transposed Jacobian and the
    residuals of one block of rows, so that memory is bounded by the block. With fewer residuals than weights, the
    step is solved among the residuals: (J'J + mI)^-1 J'r = J'(JJ' + mI)^-1 r.
    """
    slopes, residuals = linearise(w, data, 0)
    dual = blocks == 1 and len(residuals) < len(w)
    matrix = np.dot(slopes.T, slopes) if dual else np.dot(slopes, slopes.T)
    gradient = np.dot(slopes, residuals)
    for block in range(1, blocks):
        slopes, residuals = linearise(w, data, block)
        matrix += np.dot(slopes, slopes.T)
        gradient += np.dot(slopes, residuals)
    norm = np.sqrt(np.dot(gradient, gradient))
    state = FAILED if not np.isfinite(norm) else FLAT if norm < 1e-7 else STUCK
    while state == STUCK and damping <= MOST_DAMPING:
        step = np.dot(slopes, solve(matrix, damping, residuals)) if dual else solve(matrix, damping, gradient)
        tried = error(w - step, data)
        if tried < sse:
            w -= step
            sse, damping, state = tried, max(damping / 10, 1e-20), RUNNING
        else:
            damping *= 10
    return damping, sse, state
