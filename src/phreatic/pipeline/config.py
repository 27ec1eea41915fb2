"""A study's YAML file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, PrivateAttr, model_validator

from phreatic.forecasting import recipes as level_recipes
from phreatic.forecasting.scenarios import Scenario
from phreatic.identification import recipes as source_recipes
from phreatic.tables.cells import decoded
from phreatic.tables.errors import DataError, about
from phreatic.tables.options import Files
from phreatic.tables.settings import Settings, chosen, validated
from phreatic.tables.steps import Step


class Triggers(Settings):
    """Limits, each one number or one a well: as heads (m), or as depths below the reference."""

    lower: float | dict[str, float] | None = None
    upper: float | dict[str, float] | None = None
    max_depth: float | dict[str, float] | None = None
    min_depth: float | dict[str, float] | None = None
    #: The chance of crossing a lower limit that the pumping limit accepts, and the pump that it is for.
    risk: Annotated[float, Field(gt=0, lt=1)] = 0.1
    pump: str = "pumping"


class Forecast(Settings):
    data: Files
    step: Step = "month"
    horizon: PositiveInt = 12
    coverage: Annotated[float, Field(gt=0, lt=1)] = 0.9
    #: A table of drivers that are known in advance, such as planned pumping.
    future: str | None = None
    scenarios: list[Scenario] = []
    triggers: Triggers = Triggers()
    drought_reference: tuple[int, int] | None = None
    settings: dict[str, Any] = {}


class Identify(Settings):
    data: Files
    tracers: list[str] = []
    settings: dict[str, Any] = {}


class Schedule(Settings):
    cron: str
    timezone: str = "UTC"


class Config(Settings):
    name: str
    recipe: Literal["default", "paper"] = "default"
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    forecast: Forecast | None = None
    identify: Identify | None = None
    schedule: Schedule | None = None
    #: A Prefect notification block to tell of a failed run, as type/name.
    notify: str | None = None
    #: A Dask scheduler's address.
    dask: str | None = None
    _path: Path = PrivateAttr()

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not re.fullmatch(r"\w[\w .()-]{0,59}", self.name):  # It becomes part of file and model names.
            raise ValueError("'name' may have up to 60 letters, digits, spaces, dots, brackets and hyphens")
        if not self.forecast and not self.identify:
            raise ValueError("add a forecast section, an identify section or both")
        if self.forecast:
            chosen(level_recipes.RECIPES, self.recipe, self.forecast.settings)
        if self.identify:
            chosen(source_recipes.RECIPES, self.recipe, self.identify.settings)
        return self

    @property
    def path(self) -> Path:
        return self._path

    def dump(self) -> str:
        return yaml.safe_dump(
            self.model_dump(mode="json", exclude_unset=True, by_alias=True), allow_unicode=True, sort_keys=False
        )

    @classmethod
    def read(cls, path: str | Path) -> Self:
        path = Path(path)
        if path.suffix.lower() in (".csv", ".xlsx", ".xls", ".parquet"):
            raise DataError(f"{path} is data, where a config is expected. `phreatic init` writes a config for it.")
        try:
            with about(path):
                values = yaml.load(decoded(path).replace("\N{NO-BREAK SPACE}", " ").expandtabs(2), _Loader)
        except OSError as error:
            raise DataError(
                f"Cannot read {path}: {error.strerror}. Change to your workspace, or make one with `phreatic init`."
            ) from None
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise DataError(
                f"{path}{f', line {mark.line + 1}' if mark else ''}: {getattr(error, 'problem', error)}."
            ) from None
        if not isinstance(values, dict):
            raise DataError(f"{path} must hold keys such as name and forecast. `phreatic init` writes a config.")
        config = validated(cls, values, str(path))
        config._path = path.resolve()
        return config


class _Loader(yaml.SafeLoader):
    """Keeps keys as they are spelled, so that well 007 is not the number 7, and refuses a repeated one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice; keep one", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)
