"""What the flow asks of a problem, and what it gets back."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

import phreatic
from phreatic.pipeline.config import Config
from phreatic.pipeline.workspace import Workspace
from phreatic.tables.levels import Reading

if TYPE_CHECKING:
    from phreatic.pipeline.promotion import Decision

Tables = dict[str, pd.DataFrame]


@dataclass
class Study:
    """A trained and tested model, with everything that is tracked about it."""

    model: Any  # the one to register
    tested: Any  # the one that was scored, which never saw the test rows
    tables: Tables
    metrics: dict[str, float] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    series: dict[str, dict[int, float]] = field(default_factory=dict)  # metrics with a value a step
    search_times: tuple[float, float] = (0, 0)
    trial_curves: list[dict[int, float]] = field(default_factory=list)


@dataclass
class Results:
    """A problem's part of the bulletin, and the same numbers as tables."""

    section: dict[str, Any]
    exports: Tables


@dataclass(frozen=True)
class Problem:
    """One of the two questions, bound to a config. Its steps take and return plain values, and log nothing."""

    config: Config
    section: ClassVar[str]
    network: ClassVar[str]
    subject: ClassVar[str]

    @property
    def name(self) -> str:
        """The registered model's name."""
        return f"{self.config.name}-{self.network}"

    def arguments(self) -> dict[str, Any]:
        """Return the estimator's constructor arguments."""
        raise NotImplementedError

    def load(self, path: Path) -> Any:
        raise NotImplementedError

    def read(self) -> Reading:
        """Return the files' rows as they are, in our units."""
        raise NotImplementedError

    def ingest(self, raw: Reading) -> Reading:
        """Return the table that training reads, with what was repaired and flagged; refuse one that cannot be trained on."""
        raise NotImplementedError

    def summary(self, reading: Reading) -> pd.DataFrame:
        """Return a row a well or source, for `phreatic check`."""
        raise NotImplementedError

    def impute(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the data with its gaps filled, marked, and the period of each row."""
        raise NotImplementedError

    def normalise(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the data as the tested model reads it."""
        raise NotImplementedError

    def search(self, data: pd.DataFrame) -> Any:
        """Return a model fitted without the test rows."""
        raise NotImplementedError

    def final(self, data: pd.DataFrame, tested: Any) -> Any:
        """Return the model to register: a refit on all the data, unless the recipe keeps the tested one."""
        raise NotImplementedError

    def judge(self, data: pd.DataFrame, new: Study, old: Study) -> "Decision":
        raise NotImplementedError

    def inherit(self, new: Any, old: Any) -> None:
        """Carry over from the champion whatever must not change between versions."""

    def evaluate(self, data: pd.DataFrame, tested: Any) -> Study:
        raise NotImplementedError

    def example(self, data: pd.DataFrame, model: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return an input and its output, for the registered model's signature."""
        raise NotImplementedError

    def results(self, reading: Reading, study: Study, workspace: Workspace) -> Results:
        """Return this problem's part of the bulletin."""
        raise NotImplementedError

    def fingerprint(self, data: pd.DataFrame) -> str:
        """Return a key that changes with the data, the settings that training reads, or the code."""
        parts = [data_hash(data), self.network, self.arguments(), code_hash()]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def data_hash(data: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(data, index=False).to_numpy()
    return hashlib.sha256(repr(list(data)).encode() + rows.tobytes()).hexdigest()


@cache
def code_hash() -> str:
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, sorted(Path(phreatic.__file__).parent.rglob("*.py"))))
    ).hexdigest()


def metrics_of(scores: pd.DataFrame, prefix: str, ours: str) -> dict[str, float]:
    """Name our scores `PREFIX_rmse` and so on, and each rival's `RIVAL/PREFIX_rmse`."""
    values = scores.set_index("model").filter(["rmse", "mse", "nse", "coverage", "accuracy", "brier"]).stack().dropna()
    return {
        f"{model}/{prefix}_{name}".removeprefix(f"{ours}/"): float(value) for (model, name), value in values.items()
    }
