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


def _keys(kind: type[Settings]) -> set[str]:
    return {name for below in (kind, *kind.__subclasses__()) for name in below.model_fields}.union(
        *(_keys(below) for below in kind.__subclasses__())
    )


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
                close = difflib.get_close_matches(last, _keys(Settings) - {last}, 1)
                complaints.append(
                    f"unknown key '{key}'" + (f" (did you mean '{close[0]}'?)" if close else "; remove it")
                )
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
