"""The methods that the papers compare against, as estimators. They leave labelled anomalies out.

Every method in the registry is here, except those that `oddrow` itself exports.
"""

from typing import Any

from oddrow.api.loading import estimator_class, is_baseline
from oddrow.methods.registry import METHODS

__all__ = sorted(method.estimator for name, method in METHODS.items() if is_baseline(name))


def __getattr__(estimator: str) -> Any:
    for name, method in METHODS.items():
        if method.estimator == estimator and is_baseline(name):
            return estimator_class(name)
    raise AttributeError(f"module 'oddrow.baselines' has no attribute {estimator!r}")


def __dir__() -> list[str]:
    return __all__
