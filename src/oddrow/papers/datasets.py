"""The papers' data: from the folder that ODDROW_DATA names, or else downloaded once and checked."""

import gzip
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables.reading import read_table
from oddrow.tables.series import from_matrix

_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
# Path in the data folder: address and SHA-256.
SOURCES = {
    "kdd99/kddcup.data_10_percent.gz": (
        "https://kdd.ics.uci.edu/databases/kddcup99/kddcup.data_10_percent.gz",
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
    ),
    "odds/thyroid.mat": (
        "https://www.dropbox.com/s/bih0e15a0fukftb/thyroid.mat?dl=1",
        "49155d7861b977e90808faf68343ff67a67f63090c2744d514dbb67ac68e7e33",
    ),
    "odds/arrhythmia.mat": (
        "https://www.dropbox.com/s/lmlwuspn1sey48r/arrhythmia.mat?dl=1",
        "e4d47e499591ae31e5d7f0cd983367092353eac240f48e14c9b36457edb3460d",
    ),
    "mnist/train-images-idx3-ubyte.gz": (
        f"{_MNIST}train-images-idx3-ubyte.gz",
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    ),
    "mnist/train-labels-idx1-ubyte.gz": (
        f"{_MNIST}train-labels-idx1-ubyte.gz",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    ),
    "mnist/t10k-images-idx3-ubyte.gz": (
        f"{_MNIST}t10k-images-idx3-ubyte.gz",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    ),
    "mnist/t10k-labels-idx1-ubyte.gz": (
        f"{_MNIST}t10k-labels-idx1-ubyte.gz",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
}
_KDD_SYMBOLIC = ["c2", "c3", "c4", "c7", "c12", "c21", "c22"]


class Labelled(NamedTuple):
    """`labels` are true for anomalies, except in `kdd` and `mnist`, where they name each row's kind."""

    rows: pl.DataFrame
    labels: np.ndarray

    def take(self, positions: np.ndarray) -> Labelled:
        return Labelled(self.rows[positions], self.labels[positions])


def fetch(name: str) -> Path:
    if (folder := os.environ.get("ODDROW_DATA")) and Path(folder, name).is_file():
        return Path(folder, name)
    import pooch

    address, checksum = SOURCES[name]
    cache_folder = pooch.os_cache("oddrow") / Path(name).parent
    try:
        return Path(pooch.retrieve(address, checksum, Path(name).name, cache_folder))
    except (OSError, ValueError) as error:
        cause = "its checksum does not match" if "SHA256" in str(error) else "the download failed"
        raise InputError(f"cannot get {address}: {cause}; save it as {name} under ODDROW_DATA") from error


@cache
def kdd() -> Labelled:
    """The 10% file of KDD Cup 1999, with labels such as 'normal.' and 'smurf.'."""
    table = read_table(fetch("kdd99/kddcup.data_10_percent.gz"))
    rows = table.drop("c42").with_columns(pl.col(_KDD_SYMBOLIC).cast(pl.String).cast(pl.Categorical))
    return Labelled(rows, table["c42"].to_numpy().astype(str))


def kddcup() -> Labelled:
    """As in the papers, the anomalies are the rows labelled normal: they are the minority."""
    return Labelled(kdd().rows, kdd().labels == "normal.")


def kddcup_rev(rng: np.random.Generator) -> Labelled:
    """All normal rows, and a quarter as many attacks, which are the anomalies."""
    is_attack = kdd().labels != "normal."
    normal = np.flatnonzero(~is_attack)
    attacks = rng.permutation(np.flatnonzero(is_attack))[: len(normal) // 4]
    return Labelled(kdd().rows, is_attack).take(np.r_[normal, attacks])


def thyroid() -> Labelled:
    return _odds("thyroid")


def arrhythmia() -> Labelled:
    return _odds("arrhythmia")


@cache
def _odds(name: str) -> Labelled:
    from scipy.io import loadmat

    arrays = loadmat(fetch(f"odds/{name}.mat"))
    return Labelled(from_matrix(arrays["X"].astype(float)), arrays["y"].ravel() == 1)


@cache
def mnist(part: str = "train") -> Labelled:
    """Pixels from 0 to 1, and digits. `part` is 'train' or 't10k'."""

    def unpacked(name: str, header_bytes: int) -> np.ndarray:
        content = gzip.decompress(fetch(f"mnist/{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    pixels = unpacked("images-idx3", 16).reshape(-1, 784)
    return Labelled(from_matrix(pixels).cast(pl.Float32) / 255, unpacked("labels-idx1", 8))
