"""What to fit. Every face says it in these terms, and the model records it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from oddrow.columns.roles import CHOICES
from oddrow.context.choosing import AUTO
from oddrow.errors import InputError, listed, option, quoted, refuse_unless
from oddrow.files import PathLike
from oddrow.methods.base import Recipe
from oddrow.methods.registry import METHODS
from oddrow.model.calibration import USUAL_RATE, check_rate
from oddrow.model.fitted import FittedModel
from oddrow.tables.labels import LabelRule, several

_OTHER_LABELS = ("unlabelled", "anomaly")
_SEEDS = 2**31


@dataclass(frozen=True)
class FitRequest:
    method: str  # a key of the registry
    recipe: Recipe
    labels: LabelRule = field(default_factory=LabelRule)
    label_column: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    false_alarm_rate: float = USUAL_RATE
    seed: int = 0
    verbose: bool = True
    time: str | None = None  # a column, or "auto"; with None each row is judged by itself
    by: tuple[str, ...] | Literal["auto"] = AUTO
    verdicts: PathLike | None = None  # the file that the fit's teacher read

    def __post_init__(self) -> None:
        if self.time is None and self.by not in (AUTO, ()):
            raise InputError(option("by needs time: name a column, or pass time='auto'", "--rows-only excludes --by"))
        check_rate(self.false_alarm_rate)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"{option('random_state', '--seed')} must be a whole number, 0 or more; got {self.seed!r}")
        if wrong := [role for role in self.roles.values() if role not in CHOICES]:
            raise InputError(f"{quoted(wrong[0])} is not a column role; choose from {listed(CHOICES)}")
        check_label_column(self.label_column, self.labels)

    @classmethod
    def of_settings(
        cls,
        method: str,
        *,
        anomaly_label: Any,
        normal_label: Any,
        other_labels: str,
        label_column: object,
        column_roles: Mapping[Any, str] | None,
        false_alarm_rate: float,
        random_state: Any,
        verbose: bool,
        time: object,
        by: Any,
        verdicts: PathLike | None,
        **of_recipe: Any,
    ) -> Self:
        """From an estimator's parameters."""
        refuse_unless(other_labels in _OTHER_LABELS, f"other_labels must be one of {listed(_OTHER_LABELS)}")
        rule = LabelRule(several(normal_label), several(anomaly_label), other_labels == "anomaly")
        refuse_unless(rule.normal or not rule.rest_are_anomalies, "other_labels='anomaly' needs a normal_label")
        return cls(
            method,
            METHODS[method].recipe(**of_recipe),
            rule,
            None if label_column is None else str(label_column),
            {str(name): role for name, role in (column_roles or {}).items()},
            false_alarm_rate,
            _seed_from(random_state),
            verbose,
            None if time is None else str(time),
            AUTO if by is None or (isinstance(by, str) and by == AUTO) else tuple(map(str, several(by))),
            verdicts,
        )

    @classmethod
    def repeating(cls, model: FittedModel, verdicts: PathLike | None) -> Self:
        """That which made the model, at its present rate. An old model does not record every setting."""
        usual = cls(model.method, METHODS[model.method].recipe()).settings()
        settings = usual | model.training.parameters(usual)
        if model.timeline is None:
            settings |= {"time": None, "by": AUTO}
        settings.update(false_alarm_rate=model.false_alarm_rate, verdicts=verdicts)
        return cls.of_settings(model.method, **settings)

    def settings(self) -> dict[str, Any]:
        """As JSON, what `of_settings` makes this very request from."""
        settings = {
            "anomaly_label": _one_or_several(self.labels.anomaly),
            "normal_label": _one_or_several(self.labels.normal),
            "other_labels": "anomaly" if self.labels.rest_are_anomalies else "unlabelled",
            "label_column": self.label_column,
            "column_roles": dict(self.roles) or None,
            "false_alarm_rate": self.false_alarm_rate,
            "random_state": self.seed,
            "verbose": self.verbose,
            "time": self.time,
            "by": self.by,
            "verdicts": None if self.verdicts is None else Path(self.verdicts).name,  # a model tells of no folder
        }
        return json.loads(json.dumps(settings | asdict(self.recipe), default=_as_json, sort_keys=True))


def check_label_column(column: str | None, rule: LabelRule) -> None:
    if column is not None and not rule.names_any:
        needs = option("label_column needs normal_label or anomaly_label", "--label needs --normal or --anomaly")
        raise InputError(f"{needs}, to say what its values mean")


def _seed_from(random_state: Any) -> Any:
    """A seed is drawn here if none was given, so that the model can record it."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(_SEEDS))
    return random_state


def _one_or_several(labels: tuple[object, ...]) -> object:
    return labels[0] if len(labels) == 1 else labels or None


def _as_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
