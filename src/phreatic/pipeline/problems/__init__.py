"""The two questions, as steps that the flow can run."""

from importlib import import_module

from phreatic.pipeline.config import Config
from phreatic.pipeline.problems.problem import Problem

#: A config section and the class that serves it, imported only when it is needed.
PROBLEMS = {"forecast": ("levels", "Levels"), "identify": ("sources", "Sources")}


def problems(config: Config) -> list[Problem]:
    return [
        getattr(import_module(f"{__name__}.{module}"), name)(config)
        for section, (module, name) in PROBLEMS.items()
        if getattr(config, section)
    ]
