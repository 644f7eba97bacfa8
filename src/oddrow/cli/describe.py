"""A model in a few lines of text."""

from oddrow.errors import counted, listed
from oddrow.model.calibration import percent
from oddrow.model.model import Model
from oddrow.model.reasons import amount
from oddrow.terminal import tabulated


def describe_training(model: Model) -> list[str]:
    training, calibration = model.training, model.calibration
    unlabelled = training.rows - training.confirmed_normal - training.anomalies
    shares = {"unlabelled": unlabelled, "confirmed normal": training.confirmed_normal, "anomalous": training.anomalies}
    lines = [
        f"Method: {model.scorer.method}"
        + (f", trained for {counted(training.steps, 'step')}" if training.steps else ""),
        f"Rows: {', '.join(f'{count:,} {name}' for name, count in shares.items() if count)}"
        + (f" ({training.sampled_rows:,} sampled)" if training.sampled_rows < training.rows else ""),
    ]
    if training.anomaly_kinds:
        use = "" if model.scorer.method in ("detector", "csvae") else " (left out: this method cannot learn from them)"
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
    rate = percent(calibration.rate_that_holds(model.false_alarm_rate))
    lines.append(f"Threshold: {model.threshold:.4g}, for {rate} false alarms ({basis})")
    if shortfall := calibration.shortfall(model.false_alarm_rate):
        lines.append(f"Note: {shortfall}.")
    return lines


def describe_columns(model: Model) -> list[str]:
    """Columns grouped by role. Those left out are named more fully, as the user may disagree."""
    groups: dict[str, list[str]] = {}
    for column in sorted(model.schema.columns, key=lambda column: column.role == "ignored"):
        groups.setdefault(f"left out: {column.remark}" if column.role == "ignored" else column.role, []).append(
            column.name
        )
    if model.training.label_column is not None:
        groups["label"] = [model.training.label_column]
    rows = [(role, f"{len(names):,}", listed(names, 24 if "left out" in role else 6)) for role, names in groups.items()]
    return tabulated(("role", "count", "columns"), rows, "<><")


def describe_each_column(model: Model) -> list[str]:
    usual = dict(zip(model.schema.features, model.explainer.params["usual"].tolist(), strict=False))
    rows = []
    for column in model.schema.columns:
        detail = column.remark
        if column.role == "number":
            detail = f"usually {' to '.join(dict.fromkeys(map(amount, usual[column])))} {column.unit}"
        elif column.role == "category" and not detail:
            count = "over " * (not column.is_complete) + counted(len(column.values), "value")
            detail = f"{count}: {listed(column.values, 3)}"
        rows.append((column.name, column.role, detail))
    return tabulated(("column", "role", "detail"), rows, "<<<")
