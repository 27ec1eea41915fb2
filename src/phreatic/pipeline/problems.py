"""The problems that a config can hold."""

from importlib import import_module
from typing import Any

from phreatic.pipeline.config import Config
from phreatic.tables.errors import DataError

#: A config section and the class that serves it, imported only when it is needed.
PROBLEMS = {"forecast": ("levels", "Levels"), "identify": ("sources", "Sources")}


def problem(config: Config, section: str) -> Any:
    if getattr(config, section) is None:
        raise DataError(f"{config.path.name} has no {section} section. Add one with its data, then `phreatic run`.")
    module, name = PROBLEMS[section]
    return getattr(import_module(f"phreatic.pipeline.{module}"), name)(config)


def problems(config: Config) -> list[Any]:
    return [problem(config, section) for section in PROBLEMS if getattr(config, section)]
