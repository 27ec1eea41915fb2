"""Following the registry's champion, and archiving what it answers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import pandas as pd

from phreatic.pipeline import archive
from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.records.registry import Registry
from phreatic.pipeline.records.store import Store
from phreatic.pipeline.workspace import Workspace

P = TypeVar("P", bound=Problem)


@contextmanager
def even_if_unwritten(what: str) -> Iterator[None]:
    """A full disk must not withhold an answer that a mine is waiting for."""
    try:
        yield
    except OSError as error:
        logging.getLogger(__name__).warning("This answer was not %s: %s", what, error)


class Champion(Generic[P]):
    """Whichever version is the champion at the moment of asking."""

    def __init__(self, problem: P) -> None:
        self.problem, self.workspace = problem, Workspace()
        self.registry = Registry(Store(self.workspace), problem)
        self._loaded: tuple[int, Any] = 0, None

    def _archive(self, number: int, given: pd.DataFrame, answer: pd.DataFrame, what_if: bool = False) -> None:
        with even_if_unwritten("archived"):
            archive.keep(self.workspace.archive / self.problem.name, number, given, answer, what_if)

    def current(self) -> tuple[int, Any]:
        """Return the version's number and its model."""
        version = self.registry.required_champion()
        if int(version.version) != self._loaded[0]:
            self._loaded = int(version.version), self.registry.model(version)
        return self._loaded
