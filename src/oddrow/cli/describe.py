"""A model in a few lines of text."""

from oddrow.columns.category import ALWAYS_BLANK
from oddrow.columns.codec import NOISE, WANDERS
from oddrow.columns.ignored import ENTITY
from oddrow.engine.top import Top
from oddrow.errors import counted, listed
from oddrow.methods.registry import METHODS
from oddrow.model.calibration import percent
from oddrow.model.fitted import FittedModel
from oddrow.terminal import tabulated

_ROLES = {NOISE: "noise", WANDERS: "wandering number", ENTITY: "entity", ALWAYS_BLANK: ALWAYS_BLANK}  # by why


def describe_training(model: FittedModel) -> list[str]:
    training, calibration = model.training, model.calibration
    unlabelled = training.rows - training.confirmed_normal - training.anomalies
    shares = {"unlabelled": unlabelled, "confirmed normal": training.confirmed_normal, "anomalous": training.anomalies}
    lines = [
        f"Method: {model.method}" + (f", trained for {counted(training.steps, 'step')}" if training.steps else ""),
        f"Rows: {', '.join(f'{count:,} {name}' for name, count in shares.items() if count)}"
        + (f" ({training.sampled_rows:,} sampled)" if training.sampled_rows < training.rows else ""),
    ]
    if training.anomaly_kinds:
        learns = METHODS[model.method].recipe.learns_from_anomalies
        use = "" if learns else " (left out: this method cannot learn from them)"
        lines.append(f"Labelled anomalies: {listed(training.anomaly_kinds, 5)}{use}")
    if training.history:
        lines.append(
            "Final loss: " + ", ".join(f"{name} {values[-1]:.4g}" for name, values in training.history.items())
        )
    basis = (
        "an estimate, as unlabelled rows may hold anomalies"
        if calibration.is_estimate
        else "if the training rows were normal"
    )
    rate = percent(calibration.rate_that_holds)
    lines.append(f"Threshold: {model.threshold:.4g}, for {rate} false alarms ({basis})")
    if shortfall := calibration.shortfall:
        lines.append(f"Note: {shortfall}.")
    return lines


def describe_columns(model: FittedModel) -> list[str]:
    """Columns grouped by role. Those left out are named more fully, as the user may disagree."""
    groups: dict[str, list[str]] = {}
    for column in sorted(model.schema.columns, key=lambda column: not column.features):
        role = _ROLES.get(column.why) or (column.role if column.features else f"left out: {column.why}")
        groups.setdefault(role, []).append(column.name)
    if model.training.label_column is not None:
        groups["label"] = [model.training.label_column]
    rows = [(role, f"{len(names):,}", listed(names, 24 if "left out" in role else 6)) for role, names in groups.items()]
    lines = tabulated(("role", "count", "columns"), rows, "<><")
    if model.timeline is not None:
        lines.append(f"{model.timeline.choices()} To overrule that: --time, --by or --rows-only.")
    return lines


def describe_each_column(model: FittedModel) -> list[str]:
    schema, usual = model.schema, model.explainer.usual_ranges()
    ranges = {
        column.name: [usual[slot] for slot in slots] for column, slots in zip(schema.used, schema.slots, strict=True)
    }
    rows = [
        (column.name, "entity" if column.why == ENTITY else column.role, column.summary(ranges.get(column.name, [])))
        for column in schema.columns
    ]
    return tabulated(("column", "role", "detail"), rows, "<<<")


def warn_of_shortfall(model: FittedModel, top: Top | None) -> None:
    """With `top`, the threshold is not used."""
    if top is None:
        model.calibration.warn_of_shortfall()
