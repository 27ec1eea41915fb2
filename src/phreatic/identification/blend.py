"""Blend weights and calibration, from held-out outputs."""

import numpy as np
from scipy.special import softmax

_PRIOR_SAMPLES = 3.0


def _chances(outputs: np.ndarray) -> np.ndarray:
    outputs = outputs + 1e-12
    return outputs / outputs.sum(-1, keepdims=True)


def blended(outputs: np.ndarray, weights: np.ndarray, sharpness: float, doubt: float) -> np.ndarray:
    """Turn members' outputs [members, samples, sources] into probabilities."""
    mean = (weights[:, None, None] * _chances(outputs)).sum(0)
    return (1 - doubt) * softmax(sharpness * np.log(mean + 1e-3), axis=1) + doubt / mean.shape[1]


def calibrate(outputs: np.ndarray, y: np.ndarray, priors: np.ndarray) -> dict:
    """Return the settings of `blended` that make held-out labels most probable, held back towards the priors."""
    from scipy.optimize import minimize

    scored = np.isfinite(outputs).all((0, 2))
    outputs, y, priors = outputs[:, scored], y[scored], priors / priors.sum()
    doubt = 0.5 / (len(y) + 1)  # No number of samples earns certainty.

    def settings(free: np.ndarray) -> dict:
        return {"weights": softmax(np.log(priors) + free[1:]), "sharpness": float(np.exp(free[0])), "doubt": doubt}

    def surprise(free: np.ndarray) -> float:
        chances = blended(outputs, **settings(free))[np.arange(len(y)), y]
        return -np.log(chances).sum() + _PRIOR_SAMPLES * (free[0] ** 2 + free[1:] @ free[1:] / 3)

    return settings(minimize(surprise, np.zeros(1 + len(priors)), method="L-BFGS-B").x)
