"""Training speed beside the peers, in one run on two cores: python benchmarks/speed.py [--data DIR] [JOB...]"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import torch

from phreatic import synthetic
from phreatic.compute import cores
from phreatic.compute.population import Descent
from phreatic.forecasting import kernel
from phreatic.forecasting.autograd import lstm
from phreatic.identification.recipes import RECIPES
from phreatic.identification.search import Search
from phreatic.tables.ions import IONS

CORES = 2


def lstm_job(units, rates, steps, inputs, batch, outputs, epochs):
    random, units = np.random.default_rng(0), np.array(units)
    x = random.standard_normal((1, steps, inputs, batch), np.float32)
    memory = pd.DataFrame(x[0, :, 0]).ewm(span=steps / 8 + 1).mean().to_numpy()
    y = (memory / memory.std() + 0.5 * random.standard_normal(memory.shape))[-outputs:].astype(np.float32)
    weights = random.uniform(-1, 1, (len(units), kernel.size(units.max(), inputs))) / np.sqrt(units)[:, None]
    return {"x": x, "y": y, "weights": weights, "units": units, "rates": np.array(rates), "epochs": epochs}


def ours(job, _=None):
    cores.limit(CORES)
    x, y = torch.tensor(job["x"]), torch.tensor(job["y"])
    descent = Descent(
        job["weights"],
        lambda w, _: (lstm(w, job["units"], x, len(y)) - y).square().mean((1, 2)),
        job["epochs"],
        job["rates"],
    )
    descent.run()
    return descent.losses[-1]


def measured(work, job, members):
    """Warm up, then return seconds, this process's peak memory (MB) and the result."""
    work(job | {"epochs": 3}, members and members[:1])
    start = time.perf_counter()
    result = work(job, members)
    return time.perf_counter() - start, peak(), result


def peak(_=None):
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def pool(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("forkserver"))


def race(name, job, rivals, members):
    """Time all of our members, and the peers on some of them, scaled up."""
    with pool(1) as one:
        seconds, memory, losses = one.submit(measured, ours, job, None).result()
    for label, work in rivals.items():
        with pool(CORES) as two:
            shares = [members[k::CORES] for k in range(CORES)]
            times, memories, theirs = zip(*two.map(measured, [work] * CORES, [job] * CORES, shares), strict=True)
        # The mean of the two processes: as if their loads were balanced perfectly.
        peer = np.mean(times) * len(job["units"]) / len(members)
        row(
            name,
            label,
            seconds,
            peer,
            memory,
            sum(memories),
            np.median(losses[members]),
            np.median(np.concatenate(theirs)),
        )


def row(job, peer, seconds, peer_seconds, memory, peer_memory, loss, peer_loss):
    print(
        f"| {job} | {peer} | {seconds:.1f} s | {peer_seconds:.1f} s | {peer_seconds / seconds:.1f}x "
        f"| {memory:.0f} / {peer_memory:.0f} MB | {loss:.3g} / {peer_loss:.3g} |",
        flush=True,
    )


def grid(_):
    job = lstm_job(
        np.repeat(np.arange(11, 21), 6), np.tile([0.001, 0.003, 0.01, 0.03, 0.1, 0.3], 10), 12, 8, 144, 1, 2000
    )
    one_of_each_size = [6 * size + size % 6 for size in range(10)]
    race("Paper's grid", job, {"nn.LSTM loop": peers.loop, "Optuna and Lightning": peers.trainers}, one_of_each_size)


def daily(_):
    race(
        "16 daily networks",
        lstm_job([24] * 16, [0.01] * 16, 730, 5, 16, 730, 300),
        {"nn.LSTM loop": peers.loop},
        [0, 1, 2, 3],
    )


def _our_ga(inputs, y):
    cores.limit(CORES)
    recipe = RECIPES["paper"].model_copy(update={"goal": 0.0})
    Search(recipe.model_copy(update={"generations": 1}), inputs, y, 0).evolve(6, None)
    start = time.perf_counter()
    with cores.claim():
        history = Search(recipe, inputs, y, 0).evolve(6, None)[1]
    assert len(history) == recipe.generations
    return time.perf_counter() - start, peak(), history["best_error"].iloc[-1]


def genetic(data):
    samples = (
        pd.read_csv(data / "sources/coal_mine.csv").query("split == 'train'") if data else synthetic.samples(spread=0.5)
    )
    inputs, y = samples[IONS].to_numpy(), pd.factorize(samples["source"])[0]
    inputs = (inputs - inputs.min(0)) / np.ptp(inputs, axis=0)
    with pool(1) as one:
        seconds, memory, error = one.submit(_our_ga, inputs, y).result()
    with pool(CORES) as two:
        problem = two, np.vstack([inputs.T, np.ones(len(y))]), np.eye(y.max() + 1)[y].T, 6, RECIPES["paper"]
        peers.genetic(*problem, 2)
        peer, peer_error = peers.genetic(*problem, 50)
        row("Paper's GA", "PyGAD and SciPy", seconds, peer, memory, sum(two.map(peak, range(CORES))), error, peer_error)


def shapes(_):
    """One core each: forward and backward passes, with no optimiser."""
    cores.limit(1)
    torch.set_num_threads(1)
    square = torch.randn(1024, 1024)
    with cores.claim():
        rate = 2 * 1024**3 / min(best(lambda: square @ square), best(lambda: square.numpy() @ square.numpy()))
    print(
        f"\nMatrix multiply: {rate / 1e9:.0f} GFLOP/s a core.\n\n| units | inputs | steps x batch | speed-up | share of that rate |"
    )
    for units, inputs in (4, 1), (8, 40), (16, 8), (32, 3), (64, 20), (128, 1), (128, 40):
        for steps, batch, outputs in (12, 144, 1), (730, 16, 730):
            job = lstm_job([units] * 4, [0] * 4, steps, inputs, batch, outputs, 0)
            w, x = torch.tensor(job["weights"]).float().requires_grad_(), torch.tensor(job["x"])
            network, given = peers.Network(job["weights"][0], units, inputs, outputs), peers._prepared(job)
            mine = best(lambda: lstm(w, job["units"], x, outputs).square().mean().backward()) / 4  # noqa: B023
            theirs = best(lambda: network.loss(*given).backward())  # noqa: B023
            useful = 2 * 4 * units * (3 * units + 2 * (inputs + 1)) * steps * batch
            print(
                f"| {units} | {inputs} | {steps} x {batch} | {theirs / mine:.1f}x | {useful / mine / rate:.0%} |",
                flush=True,
            )


def best(work):
    times = []
    for _ in range(8):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def whole(data):
    root = Path(__file__).resolve().parents[1] / "data"
    levels = data / "records/seppe_one_well_2001_2016.csv" if data else root / "synthetic_levels.csv"
    samples = data / "sources/coal_mine.csv" if data else root / "synthetic_samples.csv"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.yaml").write_text(
            f"name: bench\nrecipe: paper\nforecast: {{data: {levels}}}\nidentify: {{data: {samples}}}"
        )
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "phreatic", "run", "c.yaml"], cwd=folder, check=True, capture_output=True)
        print(f"\n`phreatic run`, paper recipe, new workspace, start to exit: {time.perf_counter() - start:.0f} s")


JOBS = {job.__name__: job for job in (grid, daily, genetic, shapes, whole)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), help="the real data; synthetic without it")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers: each has one core
    print("| job | peer | ours | peer's | ratio | peak memory | final loss |")
    for name in arguments.jobs or JOBS:
        JOBS[name](arguments.data)
