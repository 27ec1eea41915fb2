"""Groundwater level forecasts and mine-water source verdicts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phreatic.forecasting.forecaster import Forecaster
    from phreatic.identification.classifier import SourceClassifier
    from phreatic.tables.errors import DataError, DataWarning
    from phreatic.tables.levels import read_levels
    from phreatic.tables.samples import read_samples

__all__ = ["DataError", "DataWarning", "Forecaster", "SourceClassifier", "read_levels", "read_samples"]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "DataError": "tables.errors",
    "DataWarning": "tables.errors",
    "Forecaster": "forecasting.forecaster",
    "SourceClassifier": "identification.classifier",
    "read_levels": "tables.levels",
    "read_samples": "tables.samples",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phreatic' has no attribute {name!r}")
    return getattr(import_module(f"phreatic.{_HOMES[name]}"), name)
