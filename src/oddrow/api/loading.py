"""The estimator class of each method, and opening a saved model as one."""

from dataclasses import field, fields, make_dataclass
from functools import cache

from oddrow.api import estimators
from oddrow.api.estimators import NetworkEstimator, OutlierEstimator
from oddrow.api.model import Model
from oddrow.files import PathLike
from oddrow.methods.networks.base import Network
from oddrow.methods.registry import METHODS
from oddrow.triage.verdicts.file import remembered_file


def load(path: PathLike) -> OutlierEstimator:
    """A fitted estimator, with the parameters that repeat its fit, from a file that `save` or `oddrow fit` wrote."""
    model = Model.load(path)
    return estimator_of(model, remembered_file(model, path))


def estimator_of(model: Model, verdicts: PathLike | None) -> OutlierEstimator:
    estimator = estimator_class(model.method)()
    settings = model.training.parameters(estimator.get_params())
    settings |= {"false_alarm_rate": model.false_alarm_rate, "verdicts": verdicts}
    return estimator.set_params(**settings).adopt(model)


def is_baseline(method: str) -> bool:
    """Whether the method has no class written for it."""
    return not hasattr(estimators, METHODS[method].estimator)


@cache
def estimator_class(method: str) -> type[OutlierEstimator]:
    """A baseline's class is made from its recipe, whose fields become its parameters."""
    name, recipe = METHODS[method].estimator, METHODS[method].recipe
    if not is_baseline(method):
        return getattr(estimators, name)
    parameters = [(setting.name, setting.type, field(default=setting.default)) for setting in fields(recipe)]
    base = NetworkEstimator if issubclass(recipe, Network) else OutlierEstimator
    made = make_dataclass(
        name, parameters, bases=(base,), namespace={"method": method}, kw_only=True, eq=False, repr=False
    )
    made.__doc__ = f"{recipe.__doc__}\n\nIt also takes the parameters of `{base.__name__}`."
    made.__module__ = "oddrow.baselines"  # where pickle will look for it
    return made
