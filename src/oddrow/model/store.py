"""The model file: safetensors arrays, with JSON metadata, a format version and a checksum. It holds no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from oddrow.errors import InputError
from oddrow.files import PathLike, replacing
from oddrow.maths.arrays import Params
from oddrow.tables import limits

FORMAT = 1
_DTYPES = (np.float32, np.float64, np.int64)


def write(path: PathLike, arrays: Params, facts: dict[str, Any]) -> None:
    flat = {name: np.asarray(array, order="C") for name, array in flatten(arrays).items()}
    text = json.dumps(facts, allow_nan=False)
    # One key, as safetensors would write several in a different order each time.
    header = json.dumps({"format": FORMAT, "sha256": _checksum(flat, text), "facts": text})
    content = safetensors.numpy.save(flat, {"oddrow": header})
    limits.check(len(content), limits.MODEL_BYTES, "the model", "bytes")
    with replacing(path) as stream:
        stream.write(content)


def read(path: PathLike) -> tuple[Params, dict[str, Any]]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file")
    limits.check(Path(path).stat().st_size, limits.MODEL_BYTES, f"{path}: the model file", "bytes")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["oddrow"])
            flat = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
        is_newer = header["format"] > FORMAT
        is_intact = is_newer or (header["format"] == FORMAT and header["sha256"] == _checksum(flat, header["facts"]))
        content = None if is_newer or not is_intact else (unflatten(flat), json.loads(header["facts"]))
    except (safetensors.SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not an Oddrow model, or is cut short or damaged") from error
    if is_newer:
        raise InputError(
            f"{path} has model format {header['format']}, newer than this Oddrow reads ({FORMAT}); upgrade Oddrow"
        )
    if content is None:
        raise InputError(f"{path} is damaged: its checksum does not match")
    if not all(array.dtype in _DTYPES and np.isfinite(array).all() for array in flat.values()):
        raise InputError(f"{path} is damaged: it holds values that are not finite numbers")
    return content


def flatten(params: Params, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in params.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def unflatten(flat: dict[str, Any]) -> Params:
    params: Params = {}
    for path, value in flat.items():
        *parents, name = path.split(".")
        branch = params
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return params


def _checksum(flat: dict[str, np.ndarray], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(flat.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
