"""How a new model differs from the one before it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from oddrow.columns.amounts import amount
from oddrow.columns.category import Category
from oddrow.columns.codec import Codec
from oddrow.columns.number import Number
from oddrow.columns.ranges import span_of
from oddrow.engine.runners import Runner
from oddrow.engine.scoring import Scored, score
from oddrow.errors import counted, listed, quoted
from oddrow.model.calibration import percent
from oddrow.model.fitted import FLAGGED_BEFORE, FittedModel
from oddrow.triage.verdicts.entries import Verdicts
from oddrow.triage.verdicts.identity import RowIndex

_MOST_TOLD = 5  # columns, for each kind of change
_MOVED = 0.03  # of the width of a number's usual range
_COMMON, _FEW_ROWS = 0.005, 4  # a share of the rows, and a count; rarer values come and go by chance


def describe_changes(old: FittedModel, new: FittedModel, runner: Runner, verdicts: Verdicts) -> list[str]:
    """In their alarms on the rows of the refit, and in their columns. The models have the same windows."""
    counts = sum(score(new, runner, partial(_counted, old, verdicts)), Counter[str]())
    rows, training = counts["rows"], new.training
    learnt = training.rows - training.anomalies
    about = "about " if training.sampled_rows < training.rows else ""
    lines = [
        f"Learnt what is normal from {about}{counted(learnt, 'row')}"
        + (", and learnt the crowds of alarms as anomalies." if FLAGGED_BEFORE in training.anomaly_kinds else "."),
        f"Flagged among {counted(rows, 'row')}: {counts['before']:,} before ({percent(counts['before'] / rows)}), "
        f"{counts['now']:,} now ({percent(counts['now'] / rows)}); "
        f"{counts['now'] - counts['both']:,} newly, and {counts['before'] - counts['both']:,} no longer.",
    ]
    for kind, name in (("anomaly", "as anomalies"), ("normal", "as normal")):
        if counts[kind]:
            before, now = counts[f"{kind} before"], counts[f"{kind} now"]
            lines.append(f"Flagged among {counted(counts[kind], 'row')} marked {name}: {before:,} before, {now:,} now.")
    return [*lines, *_of_roles(old, new), *_of_numbers(old, new), *_of_categories(old, new)]


def _counted(old: FittedModel, verdicts: Verdicts, scored: Scored) -> Counter[str]:
    before, now = Scored.of(old, scored.chunk).flagged, scored.flagged
    speakers = verdicts.speakers(RowIndex(scored.chunk.values))
    masks = {"rows": np.ones_like(now), "before": before, "now": now, "both": before & now}
    for kind in ("anomaly", "normal"):
        own = verdicts.are(kind, speakers)
        masks |= {kind: own, f"{kind} before": own & before, f"{kind} now": own & now}
    return Counter({name: int(mask.sum()) for name, mask in masks.items()})


def _pairs(old: FittedModel, new: FittedModel) -> list[tuple[Codec, Codec]]:
    earlier = {column.name: column for column in old.schema.columns}
    return [(earlier[column.name], column) for column in new.schema.columns if column.name in earlier]


def _of_roles(old: FittedModel, new: FittedModel) -> Iterator[str]:
    if added := [column.name for column in new.schema.used if column.name not in old.schema.names]:
        yield f"New columns: {listed(added, _MOST_TOLD)}."
    changed = [(before, now) for before, now in _pairs(old, new) if before.role != now.role]
    for before, now in changed[:_MOST_TOLD]:
        yield f"Column {quoted(now.name)} had the role {before.role}, and now {now.role} ({now.why})."


def _of_numbers(old: FittedModel, new: FittedModel) -> Iterator[str]:
    """By their medians, as the ends of a range move much by chance."""
    before, now = _usual_values(old), _usual_values(new)
    moves = {
        name: abs(median - before[name][0]) / (max(np.ptp(ends), np.ptp(before[name][1])) or np.finfo(float).eps)
        for name, (median, ends) in now.items()
        if name in before
    }
    for name in sorted(moves, key=lambda name: -moves[name])[:_MOST_TOLD]:
        if moves[name] > _MOVED:
            was, has = (f"{amount(median)} ({span_of(ends)})" for median, ends in (before[name], now[name]))
            yield f"Usual for {quoted(name)}: {was} before, {has} now."


def _usual_values(model: FittedModel) -> dict[str, tuple[float, list[float]]]:
    """Each number's median and usual range."""
    explainer, schema = model.explainer, model.schema
    slots = {column.name: schema.first_slots[column.name] for column in schema.used if column.role == Number.role}
    return {name: (float(explainer.lens.median[at]), explainer.usual[at].tolist()) for name, at in slots.items()}


def _of_categories(old: FittedModel, new: FittedModel) -> Iterator[str]:
    def only_in(one: Category, other: Category) -> list[str]:
        known = set(other.values)
        values = zip(one.values, one.counts, strict=False)
        return [value for value, count in values if count > max(_COMMON * one.rows, _FEW_ROWS) and value not in known]

    lines = []
    for before, now in _pairs(old, new):
        if isinstance(before, Category) and isinstance(now, Category):
            for word, values in (("Now", only_in(now, before)), ("No longer", only_in(before, now))):
                if values:
                    lines.append(f"{word} usual for {quoted(now.name)}: {listed(values, _MOST_TOLD)}.")
    yield from lines[:_MOST_TOLD]
