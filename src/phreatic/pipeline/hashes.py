"""Keys that change when a table or the code does."""

import hashlib
from functools import cache
from pathlib import Path

import pandas as pd

import phreatic


def data_hash(data: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(data, index=False).to_numpy()
    return hashlib.sha256(repr(list(data)).encode() + rows.tobytes()).hexdigest()


@cache
def code_hash() -> str:
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, sorted(Path(phreatic.__file__).parent.rglob("*.py"))))
    ).hexdigest()
