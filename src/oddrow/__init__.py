"""Find the odd rows in a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddrow.errors import InputError, OddrowError, OddrowWarning, TrainingError

if TYPE_CHECKING:
    from oddrow.analysis.evaluation import evaluate
    from oddrow.estimators import DVAGMM, ComplementaryVAE, Detector
    from oddrow.loading import load
    from oddrow.model.model import Model
    from oddrow.tables.reading import read_table

__version__ = "0.1.0"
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
    "read_table",
]

# Imported on first use: scikit-learn alone takes a second, and scoring does not need it.
_HOMES = {
    "ComplementaryVAE": "estimators",
    "DVAGMM": "estimators",
    "Detector": "estimators",
    "Model": "model.model",
    "evaluate": "analysis.evaluation",
    "load": "loading",
    "read_table": "tables.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddrow' has no attribute {name!r}")
    return getattr(import_module(f"oddrow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
