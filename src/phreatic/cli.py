"""The command line. Each command imports what it needs, so that the others start quickly."""

import io
import signal
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

if TYPE_CHECKING:
    from phreatic.pipeline.config import Config

app = App(
    name="phreatic",
    help="Forecast groundwater levels, and name the source of mine water.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


def _open(path: Path) -> "Config":
    from phreatic.pipeline.config import Config
    from phreatic.pipeline.workspace import Workspace

    Workspace().settle()
    return Config.read(path)


@app.command(sort_key=0)
def init(folder: Path, /, *, levels: list[Path] | None = None, samples: Path | None = None) -> None:
    """Make a workspace: config.yaml for your own files, or for a synthetic example.

    Parameters
    ----------
    levels
        A file of levels or of drivers. Repeat it for each.
    samples
        A file of water analyses with their sources.
    """
    from phreatic import terminal
    from phreatic.pipeline import scaffold

    config, problems = (
        scaffold.draft(folder, levels or [], samples) if levels or samples else (scaffold.example(folder), [])
    )
    terminal.say(f"Wrote {config}.", *(f"It needs your help with {problem}" for problem in problems))
    terminal.say(f"Next:\n  cd {folder}\n  phreatic check config.yaml\n  phreatic run config.yaml")


@app.command(sort_key=1)
def check(config: Path, /) -> None:
    """Show what was read, repaired and flagged. Trains nothing."""
    from phreatic import terminal
    from phreatic.pipeline.problems import problems

    for problem in problems(_open(config)):
        reading = raw = problem.read()
        try:
            reading = problem.ingest(raw)
        finally:  # What was understood helps most when the data cannot be trained on.
            terminal.notes(reading.notes)
        terminal.table(problem.summary(reading), problem.subject.capitalize())


@app.command(sort_key=2)
def run(config: Path, /) -> None:
    """Ingest, search, evaluate, register and report."""
    from phreatic import terminal
    from phreatic.pipeline import launch

    settings = _open(config)
    with terminal.progress():
        outcome = launch.run(settings)
    terminal.scores(outcome.scores)
    terminal.say(*outcome.decisions, f"Report: {outcome.report}")


@app.command(sort_key=3)
def forecast(config: Path, /, *, future: Path | None = None, out: Path | None = None) -> None:
    """Forecast from the latest data with the champion. Trains nothing.

    Parameters
    ----------
    future
        A table of coming drivers: date, some or all drivers, and well if they differ by well.
    out
        Write the forecast to this .csv, .parquet or .xlsx file.
    """
    settings = _open(config)
    from phreatic import terminal
    from phreatic.pipeline import answers

    table, model = answers.forecast(settings, future)
    terminal.forecast(table, model)
    terminal.save(table, out)


@app.command(sort_key=4)
def identify(config: Path, samples: Path, /, *, out: Path | None = None) -> None:
    """Give the champion's verdict on new samples, and write a page about them.

    Parameters
    ----------
    out
        Write the verdicts to this .csv, .parquet or .xlsx file.
    """
    settings = _open(config)
    from phreatic import terminal
    from phreatic.pipeline import answers

    table, report = answers.identify(settings, samples)
    terminal.verdicts(table)
    terminal.say(f"Report: {report}")
    terminal.save(table, out)


@app.command(sort_key=8)
def ui(*, browser: Annotated[bool, Parameter(negative="--no-browser")] = True) -> None:
    """Open MLflow and Prefect for this workspace in the browser."""
    import webbrowser

    from phreatic import terminal
    from phreatic.pipeline import launch
    from phreatic.pipeline.workspace import Workspace

    def announce(mlflow: str, prefect: str) -> None:
        terminal.say(f"MLflow:  {mlflow}", f"Prefect: {prefect}", "Press Ctrl-C to stop.")
        for url in (mlflow, prefect) if browser and sys.stdout.isatty() else ():
            webbrowser.open(url)

    Workspace().settle()
    launch.ui(announce)


def main() -> None:
    from phreatic.tables.errors import DataError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A well's name must not crash an ASCII terminal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not sys.warnoptions:  # What users need to know is in the output; the rest is the frameworks'.
        warnings.simplefilter("ignore")
    try:
        app()
    except (DataError, OSError) as error:
        sys.exit(f"Error: {error}")
