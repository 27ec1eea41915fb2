"""The LSTM kernel as an ordinary differentiable PyTorch function."""

import threading
from typing import Any

import numpy as np
import torch

from phreatic.compute.lanes import WIDTH, scratch
from phreatic.forecasting import kernel

_MOST_TAPE = 1 << 26  # values; past this, the backward pass recomputes
_spare = threading.local()  # The last tape is used again: fresh memory would cost a page fault every 4 kB.


def _tape(size: int) -> np.ndarray:
    spare = vars(_spare).pop("tape", kernel.NO_TAPE)
    return kernel.NO_TAPE if size > _MOST_TAPE else spare if size == len(spare) else scratch(size // WIDTH)


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: torch.Tensor, units: np.ndarray, x: torch.Tensor, outputs: int) -> torch.Tensor:
        context.save_for_backward(weights, x)
        context.units, context.tape = units, _tape(int(kernel.tape_for(units, x.detach().numpy())[-1]))
        return torch.from_numpy(
            kernel.forward(weights.detach().numpy(), units, x.detach().numpy(), outputs, context.tape)
        )

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        weights, x = (tensor.detach().numpy() for tensor in context.saved_tensors)
        for_inputs = context.needs_input_grad[2]
        dw, dx = map(
            torch.from_numpy, kernel.backward(weights, context.units, x, gradients[0].numpy(), for_inputs, context.tape)
        )
        _spare.tape, context.tape = context.tape, kernel.NO_TAPE
        return dw, None, dx.sum_to_size(x.shape) if for_inputs else None, None


def lstm(weights: torch.Tensor, units: np.ndarray, x: torch.Tensor, outputs: int = 1) -> torch.Tensor:
    """Run a population of LSTMs; see `kernel.forward` for the shapes."""
    return _Lstm.apply(weights, units, x, outputs)
