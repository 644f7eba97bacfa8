"""What a file or a frame says of a column's type, where that decides its role."""

from typing import Literal

import polars as pl

from oddrow.tables.cells import TRUTHS

Declared = Literal["category", "list", "time", "duration"]

_ZEEK: dict[str, Declared] = dict.fromkeys(["port", "addr", "subnet", "enum"], "category")
_ZEEK |= {"time": "time", "interval": "duration", "set": "list", "vector": "list", "table": "list"}


def of_zeek(kind: str) -> Declared | None:
    return _ZEEK.get(kind.partition("[")[0])


def of_arff(kind: str) -> Declared | None:
    """Two nominal values that are true and false, or 0 and 1, are left to be read as a boolean."""
    if not kind.startswith("{"):
        return "time" if kind.lower().startswith("date") else None
    values = {value.strip(" '\"").casefold() for value in kind[1:].partition("}")[0].split(",")}
    return None if values <= {"0", "1", *TRUTHS} else "category"


def in_schema(schema: pl.Schema) -> dict[str, Declared]:
    """Under the names that the columns have once they are flat."""
    found: dict[str, Declared] = {}
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            found |= {f"{name}.{inner}": kind for inner, kind in in_schema(pl.Schema(dtype.to_schema())).items()}
        elif isinstance(dtype, pl.Enum | pl.Categorical):
            found[name] = "category"
        elif isinstance(dtype, pl.List | pl.Array):
            found[name] = "list"
        elif dtype == pl.Duration:
            found[name] = "duration"
    return found
