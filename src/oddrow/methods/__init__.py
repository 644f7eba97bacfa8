"""One file for each method: its parameters, its loss and its score."""

from collections.abc import Callable

from oddrow.maths.arrays import Array, Params
from oddrow.methods import csvae, dagmm, dcn, detector, dsebm, dvagmm, ocsvm, pae

Score = Callable[[Params, Array], Array]

# Model files name their score by these keys.
SCORES: dict[str, Score] = {
    "detector": detector.score,
    "dvagmm": dvagmm.score,
    "csvae": csvae.score,
    "vae": csvae.score,
    "dagmm": dagmm.score,
    "pae": pae.score,
    "dcn": dcn.score,
    "dsebm-energy": dsebm.energy,
    "dsebm-reconstruction": dsebm.reconstruction_error,
    "ocsvm": ocsvm.score,
}
