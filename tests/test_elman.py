"""The Elman network, Levenberg-Marquardt and the GA."""

import tracemalloc

import numpy as np
import pytest
import torch

from phreatic.compute import marquardt
from phreatic.identification import elman, genetic
from phreatic.identification.members import with_ones
from phreatic.identification.recipes import RECIPES
from phreatic.identification.training import Marquardt, Networks


def problem(samples=9, networks=1):
    random = np.random.default_rng(0)
    x = with_ones(random.random((samples, 6)))
    return random.uniform(-1, 1, (networks, elman.size(6, 6, 3))), x, x[:3].argmax(0)


def logits(w, x):
    drive = w[:42].reshape(6, 7) @ torch.tensor(x)
    hidden = torch.tanh(drive + w[42:48, None] * torch.tanh(drive))
    return w[48:].reshape(3, 7) @ torch.cat([hidden, torch.ones(1, x.shape[1])])


def trained(weights, x, y, epochs):
    everything = np.ones((len(weights), len(y)), bool)
    networks = Networks(weights, np.full(len(weights), 6), everything, np.zeros(len(weights)), np.ones_like(weights))
    (population := Marquardt(networks, x, y, 3, epochs, 1e-10)).run()
    return population


def evolve(*arguments):
    return genetic.Evolution(*arguments).evolved()


def test_the_papers_network_has_its_69_weights():
    assert elman.size(6, 6, 3) == 69


def test_the_jacobian_matches_autograd():
    (w,), x, y = problem()
    expected = torch.autograd.functional.jacobian(lambda w: logits(w, x).sigmoid().ravel(), torch.tensor(w))
    slopes, residuals = elman.linearise(w, (6, 3, x, y), 0)
    np.testing.assert_allclose(slopes.T, expected, atol=1e-6)
    np.testing.assert_allclose(
        residuals, (logits(torch.tensor(w), x).sigmoid().numpy() - np.eye(3)[y].T).ravel(), atol=1e-6
    )


def test_the_cross_entropy_gradient_matches_autograd():
    weights, x, y = problem()
    losses, gradients = np.zeros(1), np.zeros_like(weights)
    elman.cross_entropy(weights, np.array([6]), 3, x, y, np.full((1, 9), 1 / 9), losses, gradients)
    w = torch.tensor(weights[0], requires_grad=True)
    (loss := torch.nn.functional.cross_entropy(logits(w, x).T, torch.tensor(y))).backward()
    np.testing.assert_allclose([losses[0], *gradients[0]], [loss.item(), *w.grad], atol=1e-6)


def test_context_weights_matter_and_row_order_does_not():
    (w,), x, _ = problem()
    without = np.where((np.arange(69) >= 42) & (np.arange(69) < 48), 0, w)
    assert np.abs(elman.logits(w, 6, 3, x) - elman.logits(without, 6, 3, x)).max() > 0.05
    np.testing.assert_allclose(elman.logits(w, 6, 3, x[:, ::-1])[::-1], elman.logits(w, 6, 3, x), atol=1e-12)


@pytest.mark.parametrize("samples", [9, 40, 600], ids=["among residuals", "among weights", "in blocks"])
def test_a_step_is_the_textbook_one(samples):
    (w,), x, y = problem(samples)
    slopes = torch.autograd.functional.jacobian(
        lambda w: logits(w, x).sigmoid().ravel(), torch.tensor(w), vectorize=True
    ).numpy()
    residuals = (logits(torch.tensor(w), x).sigmoid().numpy() - np.eye(3)[y].T).ravel()
    expected = w - np.linalg.solve(slopes.T @ slopes + 10 * np.eye(69), slopes.T @ residuals)
    elman.epochs(w, (6, 3, x, y), 10.0, 0.0, np.empty(1))
    np.testing.assert_allclose(w, expected, atol=1e-5)


def test_a_broken_individual_fails_alone_and_the_converged_stop():
    weights, x, y = problem(20, 3)
    alone = trained(weights[2:], x, y, 200)
    weights[0] = np.nan
    crowd = trained(weights, x, y, 200)
    assert crowd.states[0] == marquardt.FAILED
    assert crowd.states[2] in (marquardt.GOAL, marquardt.FLAT)
    assert np.isnan(crowd.curves[2, -1])
    np.testing.assert_array_equal(crowd.weights[2], alone.weights[0])


def test_a_singular_system_gives_no_step_and_does_not_raise():
    assert not np.isfinite(marquardt.solve(np.ones((3, 3)), 0.0, np.arange(3.0))).all()


def test_memory_is_bounded_at_ten_thousand_samples():
    weights, x, y = problem(10_000, 4)
    trained(weights, x[:, :9], y[:9], 1)
    tracemalloc.start()
    population = trained(weights, x, y, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(population.errors).all()
    assert peak < 30_000 * 69 * 8  # less than one network's whole Jacobian


@pytest.mark.parametrize("seed", range(5))
def test_the_gas_best_never_worsens(seed):
    random = np.random.default_rng(seed)
    genomes, history = evolve(lambda g: 1.0 + g.sum(1), random.random((50, 40)) < 0.5, RECIPES["paper"], 0, random)
    assert len(history) == 50
    assert history["best_fitness"].is_monotonic_increasing
    assert 1 + genomes[0].sum() == history["best_error"].iloc[-1] < history["best_error"].iloc[0]


def test_the_ga_stops_at_its_goal():
    random = np.random.default_rng(0)
    assert len(evolve(lambda g: np.zeros(len(g)), random.random((50, 9)) < 0.5, RECIPES["paper"], 1e-9, random)[1]) == 1
