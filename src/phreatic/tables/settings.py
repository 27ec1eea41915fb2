"""Settings checked by pydantic, with its complaints put in plain words."""

import difflib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from phreatic.tables.errors import DataError


class Settings(BaseModel):
    """Frozen, and refusing unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


def _kinds(kind: type[Settings] = Settings) -> list[type[Settings]]:
    return [kind, *(one for below in kind.__subclasses__() for one in _kinds(below))]


def _hint(key: str) -> str:
    """Say where a misplaced key belongs, or what a misspelt one may be."""
    homes = {name: kind.__name__.lower() for kind in _kinds() for name in kind.model_fields}
    if homes.get(key) in ("forecast", "identify", "triggers"):
        return f" (indent it under '{homes[key]}')"
    close = difflib.get_close_matches(key, homes.keys() - {key}, 1)
    return f" (did you mean '{close[0]}'?)" if close else "; remove it"


def validated(kind: type[S], values: Any, where: str) -> S:
    """Build settings, or raise one error that names each wrong key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        complaints = []
        for problem in error.errors():
            key = ".".join(str(part) for part in problem["loc"])
            if problem["type"] == "extra_forbidden":
                last = str(problem["loc"][-1])
                complaints.append(f"unknown key '{key}'{_hint(last)}")
            elif problem["type"] == "missing":
                complaints.append(f"'{key}' is missing; add it")
            else:
                said = problem["msg"].removeprefix("Value error, ")
                complaints.append(f"'{key}': {said}" if key else said)
        raise DataError(f"{where}: {'; '.join(complaints)}.") from None


def chosen(recipes: Mapping[str, S], name: str | None, changes: Mapping[str, Any] | None) -> S:
    """Return a named recipe with some settings changed."""
    if (name := name or "default") not in recipes:
        raise DataError(f"recipe must be {' or '.join(recipes)}, not {name!r}.")
    return validated(type(recipes[name]), recipes[name].model_dump() | dict(changes or {}), "settings")
