"""Lightning trains a whole population at once: one row of weights a member, one step for them all."""

import logging
import math
import signal
import threading
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from phreatic.compute import cores, progress

_stepping = ContextVar("stepping", default=False)
STRIDE = 10  # epochs in one Trainer step, which itself costs as much as a small epoch
_ROW = 64  # Rows are padded to whole vectors, so that rounding does not depend on a member's place.


class Population(pl.LightningModule):
    """Networks that advance together. A subclass says how, in `advance`, and sets `done` to end early."""

    def __init__(self, steps: int, label: str) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.steps, self.label, self.done = steps, label, False

    def advance(self, step: int) -> None:
        raise NotImplementedError

    def training_step(self, step: int) -> None:
        token = _stepping.set(True)
        try:
            self.advance(step)
        finally:
            _stepping.reset(token)
        progress.report(self.label, self.steps if self.done else step + 1, self.steps)
        self.trainer.should_stop = self.done

    def configure_optimizers(self) -> Any:
        return None

    def run(self) -> None:
        """Take every step under a silent Trainer that writes no files.

        Within a step of another population, such as a GA generation, its Trainer serves: a new one costs 7 ms.
        """
        if _stepping.get():
            self.configure_optimizers()
            for step in range(self.steps):
                if not self.done:
                    self.advance(step)
                    progress.report(self.label, step + 1, self.steps)
            return
        thread, threads = threading.get_ident(), torch.get_num_threads()

        def from_elsewhere(record: logging.LogRecord) -> bool:
            return record.thread != thread or record.levelno > logging.INFO

        warnings.filterwarnings("ignore", ".*LeafSpec", module="lightning")  # Lightning's own use of torch
        warnings.filterwarnings("ignore", ".*configure_optimizers. returned .None")  # Levenberg-Marquardt needs none.
        chatter = logging.getLogger("lightning.pytorch.utilities.rank_zero")
        chatter.addFilter(from_elsewhere)
        torch.set_num_threads(1)  # The kernels use the cores; torch's own threads would only spin beside them.
        try:
            with cores.claim():
                pl.Trainer(
                    accelerator="cpu", devices=1, plugins=LightningEnvironment(), max_epochs=1, barebones=True
                ).fit(self, range(self.steps))
        except SystemExit as ended:  # Lightning's answer to a signal, which for SIGTERM would look like success.
            if isinstance(ended.__context__, KeyboardInterrupt):
                raise ended.__context__ from None
            raise SystemExit(ended.code or 128 + signal.SIGTERM) from None
        finally:
            torch.set_num_threads(threads)
            chatter.removeFilter(from_elsewhere)


class Descent(Population):
    """Adam, with a learning rate and a decoupled weight decay for each member.

    `loss` maps the weights [members, size] and the step's number to one loss a member. With `anneal`, the rates
    fall to zero along a cosine. A member that diverges ends with a non-finite loss and leaves the others as they were.
    """

    def __init__(
        self,
        weights: np.ndarray,
        loss: Callable[[torch.Tensor, int], torch.Tensor],
        steps: int,
        rates: np.ndarray,
        decay: float = 0.0,
        anneal: bool = False,
        label: str = "",
    ) -> None:
        super().__init__(-(-steps // STRIDE), label)
        self.size, self.loss, self.decay, self.anneal = weights.shape[1], loss, decay, anneal
        self.weights = torch.nn.Parameter(torch.tensor(np.pad(weights, [(0, 0), (0, -self.size % _ROW)])).float())
        self.rates = torch.tensor(rates).float()[:, None]
        self.losses = np.full((steps, len(weights)), np.nan, np.float32)
        self.before = torch.empty_like(self.weights)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.adam = torch.optim.AdamW([self.weights], lr=1.0, weight_decay=self.decay, fused=True)
        return self.adam

    def advance(self, step: int) -> None:
        for epoch in range(step * STRIDE, min((step + 1) * STRIDE, len(self.losses))):
            self._update(epoch)

    def _update(self, step: int) -> None:
        losses = self.loss(self.weights, step)
        self.weights.grad = None
        losses.sum().backward()
        self.losses[step] = losses.detach().numpy()
        scale = (1 + math.cos(math.pi * step / len(self.losses))) / 2 if self.anneal else 1
        with torch.no_grad():
            # Adam's step is proportional to its rate: take it at rate one, and keep each member's share of it.
            self.before.copy_(self.weights)
            self.adam.step()
            torch.lerp(self.before, self.weights, self.rates * scale, out=self.weights)

    def fitted(self) -> np.ndarray:
        """Train, and return the weights."""
        self.run()
        return self.weights.detach().numpy()[:, : self.size].copy()
