"""The command line. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import io
import shlex
import signal
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from phreatic.tables.errors import DataError

if TYPE_CHECKING:
    from phreatic.pipeline.config import Config

app = App(
    name="phreatic",
    help="Forecast groundwater levels, and name the source of mine water.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


CONFIG = Path("config.yaml")


def _open(path: Path, trained: bool = False) -> "Config":
    """Read a config. A command that needs something `trained` leaves a folder without it untouched."""
    from phreatic.pipeline.config import Config
    from phreatic.pipeline.workspace import Workspace

    (workspace := Workspace()).settle()
    config = Config.read(path)
    if trained:
        workspace.require_store(config.path)
    return config


def _spare(out: Path | None, *inputs: Path | None) -> None:
    """Refuse to write over a file that is read."""
    if out and out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise DataError(f"--out would replace {out}, which is an input. Choose another name.")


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

    if levels or samples:
        config, problems = scaffold.draft(folder, levels or [], samples)
    else:
        config, problems = scaffold.example(folder), []
    terminal.say(f"Wrote {config}.", *(f"It needs your help with {problem}" for problem in problems))
    terminal.say("Next:", f"  cd {shlex.quote(str(folder))}", "  phreatic check", "  phreatic run")


@app.command(sort_key=1)
def check(config: Path = CONFIG, /) -> None:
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
def run(config: Path = CONFIG, /, *, force: bool = False) -> None:
    """Ingest, search, evaluate, register and report.

    Parameters
    ----------
    force
        Train even if the data, settings and code are unchanged.
    """
    from phreatic import terminal
    from phreatic.pipeline import launch

    settings = _open(config)
    with terminal.progress():
        outcome = launch.run(settings, force)
    terminal.scores(outcome.scores)
    if outcome.doubts:
        terminal.say(f"Left out, repaired or flagged in the data: {outcome.doubts}. See `phreatic check {config}`.")
    terminal.say(*outcome.decisions, f"Report: {outcome.report}")


@app.command(sort_key=3)
def forecast(config: Path = CONFIG, /, *, future: Path | None = None, out: Path | None = None) -> None:
    """Forecast from the latest data with the champion. Trains nothing.

    Parameters
    ----------
    future
        A table of coming drivers: date, some or all drivers, and well if they differ by well.
    out
        Write the forecast to this .csv, .parquet or .xlsx file.
    """
    gc.disable()  # It is over in two seconds.
    settings = _open(config, trained=True)
    from phreatic import terminal
    from phreatic.pipeline.serving.forecasts import Forecasts
    from phreatic.tables.levels import read_drivers

    champion = Forecasts(settings)
    _spare(out, future, *champion.problem.files())
    version, table = champion.forecast(future=read_drivers(future) if future else None)
    terminal.forecast(table, f"{champion.problem.name} version {version}")
    terminal.save(table, out)


@app.command(sort_key=4)
def identify(
    config: Path, samples: Path | None = None, /, *, out: Path | None = None, sheet: str = "", unit: str = ""
) -> None:
    """Give the champion's verdict on new samples, and write a page about them.

    Parameters
    ----------
    config
        May be left out, for config.yaml.
    samples
        A file of water analyses.
    out
        Write the verdicts to this .csv, .parquet or .xlsx file.
    sheet
        The one sheet of a workbook to read.
    unit
        The unit of ions whose headers give none: mg/L, meq/L or mmol/L.
    """
    config, samples = (config, samples) if samples else (CONFIG, config)
    if samples.suffix.lower() in (".yaml", ".yml"):
        raise DataError(f"Name the file of samples last, as in: phreatic identify {samples} inrush.xlsx")
    gc.disable()  # It is over in two seconds.
    settings = _open(config, trained=True)
    from phreatic import terminal
    from phreatic.pipeline.serving.verdicts import Verdicts

    champion = Verdicts(settings)
    _spare(out, samples, *champion.problem.files())
    own = {name: value for name, value in (("sheet", sheet), ("unit", unit)) if value}
    reading = champion.problem.read_new(samples, **own)
    terminal.understood(reading.notes)
    table, report = champion.report(samples, reading)
    terminal.verdicts(table)
    if report:
        terminal.say(f"Report: {report}")
    terminal.save(table, out)


@app.command(sort_key=5)
def schedule(config: Path = CONFIG, /) -> None:
    """Retrain now, and then on the config's cron, until stopped."""
    settings = _open(config)
    from phreatic import terminal
    from phreatic.pipeline.schedule import serve

    serve(settings, terminal.say)


@app.command(sort_key=6)
def models(
    config: Path = CONFIG,
    action: Literal["list", "promote", "rollback", "reproduce"] = "list",
    model: str | None = None,
    number: int | None = None,
    /,
) -> None:
    """List the registered versions, or promote, roll back or reproduce one.

    Parameters
    ----------
    model
        lstm or ga-elman.
    number
        The version to promote or reproduce.
    """
    settings = _open(config, trained=True)
    from phreatic import terminal
    from phreatic.pipeline.records import models

    if action == "list":
        terminal.table(models.table(settings).sort_values("created", ascending=False))
    elif action == "rollback":
        terminal.say(models.rollback(models.named(settings, model)))
    elif number is None:
        raise DataError(f"Name the model and the version, as in: phreatic models {config} {action} lstm 2")
    else:
        terminal.say(getattr(models, action)(models.named(settings, model), number))


@app.command(sort_key=7)
def serve(config: Path = CONFIG, /, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Answer forecasts and verdicts over HTTP from the champions.

    Parameters
    ----------
    host
        There is no login: put a proxy that has one in front before you change this.
    """
    settings = _open(config)
    import uvicorn

    from phreatic.pipeline.serving.api import application

    uvicorn.run(application(settings, host), host=host, port=port, access_log=False)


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A well's name must not crash an ASCII terminal.
    # Importing the frameworks makes millions of lasting objects. Sweeping them then, and at exit, is a fifth of a command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not sys.warnoptions:  # What users need to know is in the output; the rest is the frameworks'.
        warnings.simplefilter("ignore")
    try:
        app()
    except (DataError, OSError) as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if (library := type(error).__module__.split(".")[0]) not in (
            "mlflow",
            "sqlalchemy",
            "sqlite3",
            "prefect",
            "httpx",
            "xlsxwriter",
        ):
            raise
        sys.exit(
            f"Error from {library}: {str(error).splitlines()[0] if str(error) else type(error).__name__}. Is the disk full, or a server down?"
        )
