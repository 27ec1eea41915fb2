"""What a column of a levels table means, from its name."""

import re
from collections.abc import Iterable
from functools import cache

KEYS = ("well", "date")
TOTALS = ("rain", "evaporation", "sunshine")  # summed over a step; all else is averaged
_PHYSICAL = ("rain", "evaporation", "temperature", "pumping", "river")
_CLIMATE = ("pressure", "humidity", "sunshine", "wind", "radiation", "temperature_min", "temperature_max")
_NOT_A_DRIVER = re.compile(
    r"(^|_)(id|no|nr|number|index|code|cd|flag|flags|qc|quality|status|unnamed|x|y|lat|lon|latitude|longitude)(_|$)"
    r"|^(year|month|day)$|^level(_|$)|^(test|true|observed|raw|future)_level$"
)


def _is(name: str, kind: str) -> bool:
    return name == kind or name.startswith(f"{kind}_")


@cache
def role(name: str) -> str:
    """Return rain, evaporation, temperature, pumping, river, climate (other weather) or other."""
    if any(_is(name.lower(), kind) for kind in _CLIMATE):
        return "climate"
    return next((kind for kind in _PHYSICAL if _is(name.lower(), kind)), "other")


def is_total(name: str) -> bool:
    """Say whether a column holds an amount per row rather than a state or a rate."""
    return any(_is(name.lower(), kind) for kind in TOTALS)


def drivers(columns: Iterable[str]) -> list[str]:
    """Return the columns that can drive a level, in order of name: no key, flag, identifier or coordinate."""
    return sorted(name for name in columns if name not in KEYS and _can_drive(name))


def _can_drive(name: str) -> bool:
    if role(name) != "other":
        return not re.search(r"_(flags?|qc|quality|status|code|cd|id)$", name.lower())
    return not _NOT_A_DRIVER.search(re.sub(r"\W+", "_", name.lower()))
