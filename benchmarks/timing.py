"""Time and peak memory of each call, command and route, on synthetic data: python benchmarks/timing.py [JOB]..."""

import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

from phreatic import Forecaster, SourceClassifier, read_levels, read_samples, synthetic
from phreatic.pipeline.services.servers import free_port

COMMAND = [sys.executable, "-m", "phreatic"]
CONFIG = """
name: timing
forecast:
  data: levels.csv
  triggers: {lower: 110}
  scenarios: [{name: Cut, scale: {pumping: 0.8}}]
identify: {data: samples.csv}
"""


def row(name, seconds, megabytes=None):
    spent = f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
    print(f"| {name} | {spent} | {f'{megabytes:,.0f} MB' if megabytes else ''} |", flush=True)


def peak(pid="self"):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def timed(name):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    start = time.perf_counter()
    yield
    row(name, time.perf_counter() - start, peak())


def network(wells, months):
    return synthetic.Field(wells, months, seed=3).table()[
        ["well", "date", "level", "rain", "evaporation", "temperature", "pumping"]
    ]


def waters(count, seed=0):
    return synthetic.samples(dict.fromkeys(synthetic.AQUIFERS, -(-count // 3)), seed, 0.4).sample(count, random_state=0)


def python(folder):
    """Imports and compiled kernels are loaded first."""
    Forecaster(settings={"epochs": 1}).fit(network(1, 48)), SourceClassifier().fit(waters(15), waters(15)["source"])
    for wells, months in (1, 192), (1000, 360):
        table, size = network(wells, months), f"{wells:,} x {months} months"
        with timed(f"`fit`, {size}"):
            model = Forecaster().fit(table)
        lower = table.groupby("well")["level"].quantile(0.03).to_dict()
        calls = dict.fromkeys(["predict", "simulate", "drought", "explain", "responses"], {})
        calls |= {"scenario": {"scale": {"pumping": 0.8}}, "risk": {"lower": lower}, "pumping_limit": {"lower": lower}}
        for name, arguments in calls.items():
            with timed(f"`{name}`, {size}"):
                getattr(model, name)(table, **arguments)
        with timed(f"`save` and `load`, {size}"):
            model.save(folder / "model.zip"), Forecaster.load(folder / "model.zip")
    daily = network(1, 240).set_index("date").drop(columns="well").resample("D").interpolate().reset_index()
    with timed("`fit`, one well, 20 years daily"):
        Forecaster(step="day").fit(daily)
    for count, asked in (40, 10), (2000, 10_000):
        samples, new = waters(count), waters(asked, 1)
        with timed(f"`fit`, {count:,} samples"):
            classifier = SourceClassifier().fit(samples, samples["source"])
        for name in "identify", "predict_proba", "mixing", "mixing_ranges":
            with timed(f"`{name}`, {len(new):,} samples"):
                getattr(classifier, name)(new)
        new.to_excel(folder / "lab.xlsx", index=False)
        with timed(f"`read_samples`, {len(new):,} samples"):
            read_samples(folder / "lab.xlsx")
    for rows in 500_000, 5_000_000:
        dates = pd.date_range("2000", periods=rows // 10, freq="15min").strftime("%d.%m.%Y %H:%M")
        logger = pd.DataFrame(
            {
                "well": np.arange(rows) // len(dates),
                "date": np.tile(dates, 10),
                "level": np.sin(np.arange(rows) / 999).round(3),
            }
        )
        logger.to_csv(folder / "logger.csv", sep=";", decimal=",", index=False)
        del logger
        with timed(f"`read_levels`, {rows:,} logger rows"):
            read_levels(folder / "logger.csv")


def command(folder, *arguments):
    start, memory = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        memory = peak(process.pid) if "VmHWM" in Path(f"/proc/{process.pid}/status").read_text() else memory
        time.sleep(0.02)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, memory


def commands(folder, wells, months, references, new):
    size = f"{wells:,} x {months} months, {references} references"
    network(wells, months).to_csv(folder / "levels.csv", index=False)
    waters(references).to_csv(folder / "samples.csv", index=False)
    (samples := waters(new, 1).drop(columns="source")).to_csv(folder / "new.csv", index=False)
    (folder / "config.yaml").write_text(CONFIG)
    print(f"\n{size}, {new} new samples")
    jobs = ["--help", "init new --levels levels.csv --samples samples.csv", "check", "run", "run", "forecast"]
    for job in [*jobs, "identify new.csv", "models", "models config.yaml promote lstm 1"]:
        row(f"`phreatic {job}`", *command(folder, *job.split()))
    port, rows = free_port(), samples.to_dict("records")
    server = subprocess.Popen([*COMMAND, "serve", "--port", str(port)], cwd=folder, stderr=subprocess.DEVNULL)
    web = httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=httpx.HTTPTransport(retries=8), timeout=120)
    everything = pd.read_csv(folder / "levels.csv").head(50_000).to_dict("records")
    history = everything[:months]
    routes = {
        "`GET /health`": lambda n: web.get("/health"),
        "`GET /forecast`": lambda n: web.get("/forecast"),
        "`GET /forecast`, one well": lambda n: web.get("/forecast?well=synthetic-1"),
        "`POST /forecast`, one well": lambda n: web.post("/forecast", json={"history": history[: months - n]}),
        "`POST /identify`, one sample": lambda n: web.post("/identify", json={"samples": [rows[0] | {"ca": 50 + n}]}),
        "`POST /forecast`, all wells": lambda n: web.post("/forecast", json={"history": everything[n:]}),
        "`POST /identify`, all samples": lambda n: web.post(
            "/identify", json={"samples": [*rows, rows[0] | {"ca": n}]}
        ),
    }
    try:
        for name, ask in routes.items():
            row(
                name,
                np.median([ask(n).raise_for_status().elapsed.total_seconds() for n in range(21)]),
                peak(server.pid),
            )
    finally:
        server.terminate()


JOBS = {
    "python": python,
    "small": lambda folder: commands(folder, 4, 192, 40, 5),
    "large": lambda folder: commands(folder, 40, 360, 400, 500),
    "huge": lambda folder: commands(folder, 1000, 360, 40, 5),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in sys.argv[1:] or ["python", "small", "large"]:
        with tempfile.TemporaryDirectory() as scratch:
            JOBS[job](Path(scratch))
