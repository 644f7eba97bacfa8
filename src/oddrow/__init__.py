"""Find the odd rows in a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddrow.errors import InputError, OddrowError, OddrowWarning, TrainingError
from oddrow.version import __version__ as __version__

if TYPE_CHECKING:
    from oddrow.api.estimators import DVAGMM, ComplementaryVAE, Detector
    from oddrow.api.loading import load
    from oddrow.api.measuring import evaluate, make_scorer
    from oddrow.api.model import Model
    from oddrow.api.refitting import refit
    from oddrow.api.scanning import scan
    from oddrow.tables.reading import read_table

__all__ = [
    "DVAGMM",
    "ComplementaryVAE",
    "Detector",
    "InputError",
    "Model",
    "OddrowError",
    "OddrowWarning",
    "TrainingError",
    "evaluate",
    "load",
    "make_scorer",
    "read_table",
    "refit",
    "scan",
]

# Imported on first use: scikit-learn alone takes a second, and scoring does not need it.
_HOMES = {
    "ComplementaryVAE": "api.estimators",
    "DVAGMM": "api.estimators",
    "Detector": "api.estimators",
    "Model": "api.model",
    "evaluate": "api.measuring",
    "load": "api.loading",
    "make_scorer": "api.measuring",
    "read_table": "tables.reading",
    "refit": "api.refitting",
    "scan": "api.scanning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddrow' has no attribute {name!r}")
    return getattr(import_module(f"oddrow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
