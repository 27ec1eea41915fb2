"""The fused LSTM against torch.nn.LSTM."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import phreatic
from phreatic.compute import cores
from phreatic.compute.population import Descent
from phreatic.forecasting import kernel
from phreatic.forecasting.autograd import lstm


def reference(row, units, x, outputs):
    inputs = x.shape[1]
    gates = row[: (units + inputs + 1) * 4 * units].reshape(-1, 4 * units)
    head = row[gates.numel() : gates.numel() + units + 1]
    named = {
        "weight_hh_l0": gates[:units].T,
        "weight_ih_l0": gates[units:-1].T,
        "bias_ih_l0": gates[-1],
        "bias_hh_l0": gates[-1] * 0,
    }
    hidden = torch.func.functional_call(torch.nn.LSTM(inputs, units).double(), named, x.permute(0, 2, 1))[0]
    return hidden[-outputs:] @ head[:-1] + head[-1]


def compare(units, steps, inputs, batch, outputs, scale, shared):
    random, units = np.random.default_rng(0), np.array(units)
    weights = random.uniform(-1, 1, (len(units), kernel.size(units.max(), inputs))) / np.sqrt(units.max())
    x = scale * random.standard_normal((1 if shared else len(units), steps, inputs, batch))
    push = torch.tensor(random.standard_normal((len(units), outputs, batch)))
    results = []
    for kind in torch.float32, torch.float64:
        w, given_x = (torch.tensor(a, dtype=kind, requires_grad=True) for a in (weights, x))
        if kind == torch.float32:
            y = lstm(w, units, given_x, outputs)
        else:
            y = torch.stack([reference(w[m], int(h), given_x[m % len(x)], outputs) for m, h in enumerate(units)])
        (y * push).sum().backward()
        results.append([y.detach(), w.grad, given_x.grad])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * max(1, theirs.abs().max().item()))


@given(
    st.lists(st.integers(1, 21), min_size=1, max_size=3), st.integers(1, 35), st.integers(1, 9), st.integers(1, 37),
    st.booleans(), st.sampled_from([1, 30]), st.booleans(),
)  # fmt: skip
def test_outputs_and_gradients_match_over_odd_shapes_and_saturation(units, steps, inputs, batch, every, scale, shared):
    compare(units, steps, inputs, batch, steps if every else 1, scale, shared)


def test_long_sequences_match():
    compare([24, 5], 730, 4, 16, 365, 1, True)


def test_recomputing_gives_exactly_the_gradients_of_the_tape():
    weights, loss, _, _ = problem([5, 7])
    w = torch.tensor(weights, dtype=torch.float32, requires_grad=True)
    total = loss(w, 0).sum()
    (taped,) = torch.autograd.grad(total, w, retain_graph=True)
    loss(2 * w, 0)  # writes over the tape
    assert torch.equal(taped, torch.autograd.grad(total, w)[0])


def test_shapes_that_disagree_are_refused():
    with pytest.raises(ValueError, match="do not agree"):
        kernel.forward(np.zeros((1, 10)), np.array([8]), np.zeros((1, 3, 2, 5)), 1)


def problem(units):
    random = np.random.default_rng(1)
    x, y = torch.tensor(random.standard_normal((1, 6, 3, 20))).float(), torch.tensor(random.standard_normal(20)).float()
    weights = np.zeros((len(units), kernel.size(max(units), 3)))
    for row, size in zip(weights, units, strict=True):
        row[: kernel.size(size, 3)] = np.random.default_rng(size).uniform(-0.3, 0.3, kernel.size(size, 3))
    return weights, lambda w, _: (lstm(w, np.array(units), x)[:, 0] - y).square().mean(1), x, y


def test_each_member_follows_ordinary_adam_at_its_own_rate():
    weights, loss, x, y = problem([5, 7])
    fitted = Descent(weights, loss, 20, np.array([0.001, 0.03])).fitted()
    for m, (units, rate) in enumerate([(5, 0.001), (7, 0.03)]):
        row = torch.tensor(weights[m], requires_grad=True)
        adam = torch.optim.Adam([row], rate)
        for _ in range(20):
            adam.zero_grad()
            (reference(row, units, x[0].double(), 1)[0] - y).square().mean().backward()
            adam.step()
        np.testing.assert_allclose(fitted[m], row.detach(), atol=2e-4)


def test_a_member_depends_on_neither_a_diverging_neighbour_nor_the_threads(monkeypatch):
    monkeypatch.setattr(cores, "_count", 1)
    alone = Descent(*problem([5])[:2], 30, np.array([0.02])).fitted()[0]
    monkeypatch.setattr(cores, "_count", 3)
    crowd = Descent(*problem([9, 5, 4])[:2], 30, np.array([1e30, 0.02, 0.1]))
    np.testing.assert_array_equal(crowd.fitted()[1, : len(alone)], alone)
    assert np.isfinite(crowd.losses[-1]).tolist() == [False, True, True]


def test_the_kernel_is_cached_where_the_package_cannot_be_written(tmp_path):
    shutil.copytree(Path(phreatic.__file__).parent, tmp_path / "phreatic", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in "forecasting", "compute":
        (tmp_path / "phreatic" / folder / "__pycache__").touch()  # Unlike permissions, this also stops root.
    code = (
        "import numpy as np; from phreatic.forecasting import kernel as k;"
        "k.forward(np.zeros((1, 99)), np.array([2]), np.zeros((1, 2, 1, 1)), 1); print(len(k._share.stats.cache_hits))"
    )
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    hits = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True) for _ in range(2)]
    assert [int(count) for count in hits] == [0, 1]
