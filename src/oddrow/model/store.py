"""A model file's container: safetensors arrays and JSON, under a format number and a checksum. It holds no code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from oddrow.errors import InputError
from oddrow.files import PathLike, replacing
from oddrow.tables import limits

FORMAT = 2
_IDENTITY_DIGITS = 12
_DTYPES = (np.float32, np.float64, np.int64)

Tree = Any  # what JSON holds, and arrays


class Part(NamedTuple):
    """Each kind of part has its own line of versions, so one can change without touching the others."""

    kind: str
    version: int
    content: Tree


class Contents(NamedTuple):
    format: int
    arrays: dict[str, np.ndarray]
    facts: Any


def write(path: PathLike, parts: Mapping[str, Part]) -> None:
    content = packed(parts)
    with replacing(path) as stream:
        stream.write(content)


def identity(content: bytes) -> str:
    """Of a model file: the start of what `sha256sum` prints."""
    return hashlib.sha256(content).hexdigest()[:_IDENTITY_DIGITS]


def packed(parts: Mapping[str, Part]) -> bytes:
    """An array is stored under its path, such as 'method.encoder.0.bias', and leaves a null in the JSON."""
    arrays: dict[str, np.ndarray] = {}

    def without_arrays(node: Tree, name: str) -> Tree:
        if isinstance(node, np.ndarray):
            arrays[name] = np.asarray(node, order="C")
            return None
        if isinstance(node, dict):
            return {key: without_arrays(value, f"{name}.{key}") for key, value in node.items()}
        if isinstance(node, list):
            return [without_arrays(value, f"{name}.{at}") for at, value in enumerate(node)]
        return node

    facts = {name: part._asdict() | {"content": without_arrays(part.content, name)} for name, part in parts.items()}
    text = json.dumps(facts, allow_nan=False)
    # One key, as safetensors would write several in a different order each time.
    header = json.dumps({"format": FORMAT, "sha256": checksum(arrays, text), "facts": text})
    content = safetensors.numpy.save(arrays, {"oddrow": header})
    limits.check(len(content), limits.MODEL_BYTES, "the model", "bytes")
    return content


def read(path: PathLike) -> Contents:
    """An intact file of any format up to the present one."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file")
    limits.check(Path(path).stat().st_size, limits.MODEL_BYTES, f"{path}: the model file", "bytes")
    try:
        header, arrays = unpacked(path, "oddrow")
        is_newer = header["format"] > FORMAT
        is_intact = not is_newer and header["sha256"] == checksum(arrays, header["facts"])
        facts = json.loads(header["facts"], parse_constant=_refuse_constant) if is_intact else None
    except (safetensors.SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not an Oddrow model, or is cut short or damaged") from error
    if is_newer:
        raise InputError(
            f"{path} has model format {header['format']}, newer than this Oddrow reads ({FORMAT}); upgrade Oddrow"
        )
    if not is_intact:
        raise InputError(f"{path} is damaged: its checksum does not match")
    if not all(array.dtype in _DTYPES and np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path} is damaged: it holds values that are not finite numbers")
    return Contents(header["format"], arrays, facts)


def is_model(path: PathLike) -> bool:
    """By its name or by its header. It may still be damaged."""
    if not Path(path).is_file() or Path(path).suffix == ".oddrow":
        return Path(path).suffix == ".oddrow"
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return "oddrow" in (file.metadata() or {})
    except safetensors.SafetensorError, OSError:
        return False


def unpacked(path: PathLike, key: str) -> tuple[Any, dict[str, np.ndarray]]:
    """The JSON under one key of a safetensors file's metadata, and its arrays. Nothing is checked."""
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()[key])
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict


def parts_of(contents: Contents) -> dict[str, Part]:
    """What `write` was given."""
    parts = {name: Part(**part) for name, part in contents.facts.items()}
    for path, array in contents.arrays.items():
        name, *steps, last = path.split(".")
        node = parts[name].content
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step]
        node[last] = array
    return parts


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a finite number")


def checksum(arrays: dict[str, np.ndarray], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
