"""The same training jobs, written as a careful user of PyTorch, Optuna, PyGAD and SciPy would write them."""

import logging
import time

import numpy as np
import torch


class Network(torch.nn.Module):
    """nn.LSTM and a linear head, started from one row of our weights."""

    def __init__(self, row, units, inputs, outputs):
        super().__init__()
        self.lstm, self.head, self.outputs = torch.nn.LSTM(inputs, units), torch.nn.Linear(units, 1), outputs
        row = torch.tensor(row).float()
        gates, head = (
            row[: (units + inputs + 1) * 4 * units].reshape(-1, 4 * units),
            row[(units + inputs + 1) * 4 * units :],
        )
        state = {"weight_hh_l0": gates[:units].T, "weight_ih_l0": gates[units:-1].T, "bias_ih_l0": gates[-1]}
        self.lstm.load_state_dict(state | {"bias_hh_l0": 0 * gates[-1]})
        self.lstm.bias_hh_l0.requires_grad_(False)  # One bias, as ours has, so that both follow the same path.
        self.head.load_state_dict({"weight": head[None, :units], "bias": head[units : units + 1]})

    def loss(self, x, y):
        return torch.nn.functional.mse_loss(self.head(self.lstm(x)[0][-self.outputs :])[..., 0], y)

    def adam(self, rate):
        return torch.optim.Adam([p for p in self.parameters() if p.requires_grad], rate, fused=True)


def _prepared(job):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return torch.tensor(job["x"][0]).permute(0, 2, 1).contiguous(), torch.tensor(job["y"])


def loop(job, members):
    """A plain loop with fused Adam. Returns the final losses."""
    (x, y), losses = _prepared(job), []
    for m in members:
        network = Network(job["weights"][m], int(job["units"][m]), x.shape[2], len(y))
        adam = network.adam(float(job["rates"][m]))
        for _ in range(job["epochs"]):
            adam.zero_grad()
            (loss := network.loss(x, y)).backward()
            adam.step()
        losses.append(loss.item())
    return losses


def trainers(job, members):
    """An Optuna study with one quiet Trainer a trial."""
    import lightning.pytorch as pl
    import optuna

    logging.disable(logging.WARNING)
    x, y = _prepared(job)

    class Module(pl.LightningModule):
        def __init__(self, m):
            super().__init__()
            self.network, self.rate = (
                Network(job["weights"][m], int(job["units"][m]), x.shape[2], len(y)),
                job["rates"][m],
            )

        def training_step(self, _):
            self.last = self.network.loss(x, y)
            return self.last

        def configure_optimizers(self):
            return self.network.adam(float(self.rate))

    def objective(trial):
        module = Module(trial.suggest_categorical("member", members))
        quiet = {
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": False,
            "enable_model_summary": False,
        }
        pl.Trainer(max_epochs=1, accelerator="cpu", **quiet).fit(module, range(job["epochs"]))
        return module.last.item()

    study = optuna.create_study(sampler=optuna.samplers.GridSampler({"member": members}))
    study.optimize(objective)
    return [trial.value for trial in sorted(study.trials, key=lambda trial: trial.params["member"])]


def elman_fit(bits, x, targets, hidden, epochs):
    """Return the SSE after `epochs` accepted steps of SciPy's least_squares, with an analytic Jacobian."""
    from scipy.optimize import least_squares
    from scipy.special import expit

    outputs, first = len(targets), hidden * len(x)

    def forward(w):
        drive, u, v = (
            w[:first].reshape(hidden, -1) @ x,
            w[first : first + hidden, None],
            w[first + hidden :].reshape(outputs, -1),
        )
        early = np.tanh(drive)
        late = np.vstack([np.tanh(drive + u * early), x[-1]])
        return expit(v @ late), early, late, u, v

    def jacobian(w):
        out, early, late, u, v = forward(w)
        steep = out * (1 - out)
        through = steep[:, None] * v[:, :-1, None] * (1 - late[:-1] ** 2)
        by_input = np.einsum("cjn,in->cnji", through * (1 + u * (1 - early**2)), x).reshape(out.size, -1)
        by_head = np.einsum("cd,cn,jn->cndj", np.eye(outputs), steep, late).reshape(out.size, -1)
        return np.hstack([by_input, (through * early).transpose(0, 2, 1).reshape(out.size, -1), by_head])

    def enough(intermediate_result):
        if intermediate_result.nit >= epochs:
            raise StopIteration

    start = 2 * (np.reshape(bits, (-1, 5)) @ [16, 8, 4, 2, 1]) / 31 - 1
    # The default, trust-region method: "lm" can be neither stopped by iteration nor used with fewer residuals than weights.
    return 2 * least_squares(lambda w: (forward(w)[0] - targets).ravel(), start, jacobian, callback=enough).cost


def genetic(pool, x, targets, hidden, recipe, generations):
    """PyGAD with the paper's operators; each generation's fitness is spread over a pool of processes."""
    from functools import partial

    import pygad

    fit = partial(elman_fit, x=x, targets=targets, hidden=hidden, epochs=recipe.fitness_epochs)
    genes = 5 * (hidden * (len(x) + 1) + len(targets) * (hidden + 1))
    search = pygad.GA(
        num_generations=generations - 1,
        num_parents_mating=int(recipe.gap * recipe.population),
        fitness_func=lambda _, genomes, __: [1 / max(sse, 1e-300) for sse in pool.map(fit, genomes, chunksize=4)],
        fitness_batch_size=recipe.population,
        initial_population=np.random.default_rng(0).integers(2, size=(recipe.population, genes)),
        gene_type=int,
        parent_selection_type="rws",
        keep_elitism=recipe.population - int(recipe.gap * recipe.population),
        crossover_probability=recipe.crossover,
        mutation_type=lambda children, _: children ^ (np.random.random(children.shape) < recipe.mutation),  # noqa: NPY002
        random_seed=0,
        suppress_warnings=True,
    )
    start = time.perf_counter()
    search.run()
    return time.perf_counter() - start, 1 / max(search.last_generation_fitness)
