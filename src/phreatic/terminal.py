"""What the commands print. Users' text is never read as markup."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from phreatic.reporting.page import cell, head
from phreatic.tables.errors import listed
from phreatic.tables.files import write_table
from phreatic.tables.reading import Note

MOST_ROWS = 60


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    return console if console.is_terminal else Console(markup=False, highlight=False, emoji=False, width=200)


def say(*lines: str) -> None:
    for line in lines:
        _console().print(line, soft_wrap=True)


def table(rows: pd.DataFrame, title: str = "") -> None:
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, kind in rows.dtypes.items():
        shown.add_column(head(str(name)), justify="right" if kind.kind in "fi" else "left", overflow="fold")
    for row in rows.head(MOST_ROWS).to_dict("records"):
        shown.add_row(*(cell(str(name), value) for name, value in row.items()))
    if title:
        say("", title)
    _console().print(shown)
    _rest(len(rows))


def _rest(rows: int) -> None:
    if rows > MOST_ROWS:
        say(f"  ... and {rows - MOST_ROWS:,} more.")


def save(rows: pd.DataFrame, out: Path | None) -> None:
    if out:
        write_table(rows, out)
        say(f"Wrote {out}")
    elif len(rows) > MOST_ROWS:
        say("Use --out FILE to get them all.")


def scores(tables: Mapping[str, pd.DataFrame]) -> None:
    if "levels" in tables:
        rmse = tables["levels"].pivot_table("rmse", "model", "test", sort=False).add_prefix("RMSE ")
        one_step = tables["levels"].query("test == 'one step'").set_index("model")[["mse", "nse"]]
        rows = pd.concat([rmse.iloc[:, :1], one_step, rmse.iloc[:, 1:]], axis=1)
        table(rows.reset_index(), "Levels (m), on the held-out end of the record")
    if "samples" in tables:
        held, folded = (
            tables["samples"].query(f"test == '{test}'").set_index("model") for test in ("held out", "cross-validated")
        )
        rows = held[["rmse", "mse", "accuracy"]].assign(**{"accuracy, cross-validated": folded["accuracy"]})
        table(rows.reset_index(), "Sources, on held-out samples")
    say("")


def forecast(rows: pd.DataFrame, model: str) -> None:
    if rows["datum"].nunique(dropna=False) == 1:
        table(rows.drop(columns=["note", "datum"]), f"Forecast by {model}. Level is {rows['datum'].iloc[0]}.")
    else:
        table(rows.drop(columns="note"), f"Forecast by {model}. Level is in metres.")
    for note, wells in list(rows.drop_duplicates("well").query("note != ''").groupby("note", sort=False)["well"])[:10]:
        say(f"{listed(wells, 1)}: {note}")


def notes(said: list[Note]) -> None:
    """Print what was read, left out, repaired and flagged, by file and well."""
    rows = pd.DataFrame(said, columns=Note._fields).drop_duplicates()
    alike = rows.groupby(["file", "kind", "message"], sort=False)["well"].agg(lambda wells: listed(filter(None, wells)))
    for (file, wells), group in alike.reset_index().groupby(["file", "well"], sort=False):
        say("", file or (f"Well {wells}" if wells else "In all"))
        say(*(f"  {note.kind:9} {note.message}" for note in group.head(MOST_ROWS).itertuples()))
        _rest(len(group))


def understood(said: list[Note]) -> None:
    """Print in brief how one file was read."""
    say("Read: " + " ".join(dict.fromkeys(note.message for note in said if note.kind == "read")))
    if others := [note for note in said if note.kind in ("left out", "repaired")]:
        notes(others)


def verdicts(rows: pd.DataFrame) -> None:
    table(rows[["sample", "verdict", "source", "probability", "reasons"]], "Verdicts")


@contextmanager
def progress() -> Iterator[None]:
    """Show a bar for each stage on a terminal, or a line when it starts elsewhere."""
    from phreatic.compute.progress import listeners

    console, lock = Console(stderr=True), threading.Lock()
    bars = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=3,
        disable=not console.is_terminal,
    )
    tasks: dict[str, TaskID] = {}

    def show(label: str, done: int, total: int) -> None:
        with lock:
            if label not in tasks:
                tasks[label] = bars.add_task(label)
                if not console.is_terminal:
                    console.print(f"{label} ...", highlight=False)
            bars.update(tasks[label], completed=done, total=total, visible=done < total)

    listeners.append(show)
    try:
        with bars:
            bars.add_task("Running", total=None)
            yield
    finally:
        listeners.remove(show)
