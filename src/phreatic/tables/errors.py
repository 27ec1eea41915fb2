"""What users are told when their input is wrong or doubtful."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class DataError(ValueError):
    """A file, table or setting cannot be used. The message says what, where and how to fix it."""


class DataWarning(UserWarning):
    """The work went on, but left something out or made something up."""


def listed(items: Iterable[object], most: int = 6) -> str:
    """Join the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


@contextmanager
def about(place: object) -> Iterator[None]:
    """Put the place before any DataError raised inside."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place}: {str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}") from None
