"""The current folder, as the place where everything is kept."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from phreatic.tables.errors import DataError


def sqlite(path: Path, driver: str = "") -> str:
    """Return a database's URL, in which SQLAlchemy would take ? and % for its own."""
    return f"sqlite{driver}:///{path.as_posix().replace('%', '%25').replace('?', '%3F')}"


@dataclass(frozen=True)
class Workspace:
    root: Path = field(default_factory=Path.cwd)

    @property
    def store(self) -> Path:
        return self.root / "mlruns"

    @property
    def processed(self) -> Path:
        return self.root / "data" / "processed"

    @property
    def archive(self) -> Path:
        return self.root / "data" / "archive"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def private(self) -> Path:
        """Prefect's home, logs, locks and unfinished work."""
        (folder := self.root / ".phreatic").mkdir(exist_ok=True)
        return folder

    def require_store(self, config: Path) -> None:
        """Refuse if nothing was ever run here, and say where it was if the config's own folder shows that."""
        if os.environ.get("MLFLOW_TRACKING_URI") or self.store.exists():
            return
        remedy = f"Run `phreatic run {config.name}` first, or change to the folder where you ran it."
        if Workspace(config.parent).store.exists():
            remedy = f"Change to {config.parent}, where it was run."
        raise DataError(f"There is no champion in {self.root}. {remedy}")

    def lock(self, name: str) -> FileLock:
        """Return a lock that the system releases when its holder dies."""
        return FileLock(self.private / f"{name}.lock")

    def settle(self) -> None:
        """Point the libraries here rather than at the home folder. Call it before importing them."""
        private = self.root / ".phreatic"
        os.environ.setdefault("PREFECT_HOME", str(private / "prefect"))
        os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(private / "prefect" / "ui"))
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("MPLCONFIGDIR", str(private / "matplotlib"))  # Lightning imports it.
        if not os.access(Path(__file__).parent, os.W_OK):
            os.environ.setdefault("NUMBA_CACHE_DIR", str(private / "numba"))
