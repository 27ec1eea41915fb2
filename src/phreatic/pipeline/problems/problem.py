"""What the flow asks of a problem."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from phreatic.pipeline.config import Config
from phreatic.pipeline.hashes import code_hash, data_hash
from phreatic.pipeline.problems.study import Decision, Results, Study
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.errors import DataError
from phreatic.tables.options import expanded
from phreatic.tables.reading import Reading


@dataclass(frozen=True)
class Problem(ABC):
    """One of the two questions, bound to a config. Its steps take and return plain values, and log nothing."""

    config: Config
    section: ClassVar[str]
    network: ClassVar[str]
    subject: ClassVar[str]

    def __post_init__(self) -> None:
        if getattr(self.config, self.section) is None:
            raise DataError(
                f"{self.config.path.name} has no {self.section} section. Add one with its data, then `phreatic run`."
            )

    @property
    def name(self) -> str:
        """The registered model's name."""
        return f"{self.config.name}-{self.network}"

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """Return the estimator's constructor arguments."""

    @abstractmethod
    def load(self, path: Path) -> Any: ...

    @abstractmethod
    def inputs(self) -> list[Any]:
        """Return the config's entries for files."""

    def files(self) -> list[Path]:
        return [path for path, _ in expanded(self.inputs(), self.config.path.parent, {})]

    @abstractmethod
    def read(self) -> Reading:
        """Return the files' rows as they are, in our units."""

    @abstractmethod
    def ingest(self, raw: Reading) -> Reading:
        """Return the table that training reads, with what was repaired and flagged; refuse one that cannot be trained on."""

    @abstractmethod
    def summary(self, reading: Reading) -> pd.DataFrame:
        """Return a row a well or source, for `phreatic check`."""

    @abstractmethod
    def impute(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the data with its gaps filled, marked, and the period of each row."""

    @abstractmethod
    def normalise(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the data as the tested model reads it."""

    @abstractmethod
    def search(self, data: pd.DataFrame) -> Any:
        """Return a model fitted without the test rows."""

    @abstractmethod
    def final(self, data: pd.DataFrame, tested: Any) -> Any:
        """Return the model to register: a refit on all the data, unless the recipe keeps the tested one."""

    @abstractmethod
    def judge(self, data: pd.DataFrame, new: Study, old: Study) -> Decision: ...

    def inherit(self, new: Any, old: Any) -> None:  # noqa: B027
        """Carry over from the champion whatever must not change between versions."""

    @abstractmethod
    def evaluate(self, data: pd.DataFrame, tested: Any) -> Study: ...

    @abstractmethod
    def example(self, data: pd.DataFrame, model: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return an input and its output, for the registered model's signature."""

    @abstractmethod
    def results(self, reading: Reading, study: Study, workspace: Workspace) -> Results:
        """Return this problem's part of the bulletin."""

    def fingerprint(self, data: pd.DataFrame) -> str:
        """Return a key that changes with the data, the settings that training reads, or the code."""
        parts = [data_hash(data), self.network, self.arguments(), code_hash()]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
