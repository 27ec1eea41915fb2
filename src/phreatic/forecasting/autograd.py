"""The LSTM kernel as an ordinary differentiable PyTorch function."""

from typing import Any

import numpy as np
import torch

from phreatic.forecasting import kernel


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: torch.Tensor, units: np.ndarray, x: torch.Tensor, outputs: int) -> torch.Tensor:
        context.save_for_backward(weights, x)
        context.units = units
        return torch.from_numpy(kernel.forward(weights.detach().numpy(), units, x.detach().numpy(), outputs))

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        weights, x = (tensor.detach().numpy() for tensor in context.saved_tensors)
        for_inputs = context.needs_input_grad[2]
        dw, dx = map(torch.from_numpy, kernel.backward(weights, context.units, x, gradients[0].numpy(), for_inputs))
        return dw, None, dx.sum_to_size(x.shape) if for_inputs else None, None


def lstm(weights: torch.Tensor, units: np.ndarray, x: torch.Tensor, outputs: int = 1) -> torch.Tensor:
    """Run a population of LSTMs; see `kernel.forward` for the shapes."""
    return _Lstm.apply(weights, units, x, outputs)
