"""Opening a saved model as the estimator that fitted it."""

from oddrow import baselines
from oddrow.estimators import DVAGMM, ComplementaryVAE, Detector, OutlierEstimator
from oddrow.files import PathLike
from oddrow.model.model import Model

_ESTIMATORS: dict[str, type[OutlierEstimator]] = {
    "detector": Detector,
    "dvagmm": DVAGMM,
    "csvae": ComplementaryVAE,
    **{name.lower(): getattr(baselines, name) for name in baselines.__all__},
}


def load(path: PathLike) -> OutlierEstimator:
    """A fitted estimator, with its parameters, from a file that `save` or `oddrow fit` wrote."""
    model = Model.load(path)
    estimator = _ESTIMATORS[model.scorer.method.partition("-")[0]]()
    known = estimator.get_params()
    settings = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in model.training.settings.items()
        if name in known
    }
    return estimator.set_params(**settings | {"false_alarm_rate": model.false_alarm_rate}).adopt(model)
