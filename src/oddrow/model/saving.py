"""A model as the versioned parts of its file, and back. docs/model-file.md lists them."""

from dataclasses import asdict, replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import msgspec

from oddrow.checks.evidence import Evidence
from oddrow.checks.novelty import Novelty
from oddrow.columns import roles
from oddrow.columns.codec import Codec
from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.columns.spelling import Spelling
from oddrow.columns.time import Time
from oddrow.context.blend import SignalBlend
from oddrow.context.events.habits import EventHabits
from oddrow.context.events.windows import EventWindows
from oddrow.context.series.habits import SeriesHabits
from oddrow.context.series.windows import SeriesWindows
from oddrow.context.timeline import FittedTimeline
from oddrow.errors import InputError, quoted
from oddrow.files import PathLike
from oddrow.methods.registry import METHODS
from oddrow.methods.scaling import Scaler
from oddrow.model import migrations, store
from oddrow.model.calibration import Calibration
from oddrow.model.explainer import Explainer
from oddrow.model.fitted import FittedModel, Training
from oddrow.model.scorer import Scorer
from oddrow.model.soundness import check_soundness
from oddrow.model.store import Part, Tree
from oddrow.tables.source import Dialect

# The present version of each kind of part. A method's is declared with its parameters.
VERSIONS = {"columns": 1, "scaler": 1, "evidence": 1, "calibration": 1, "explainer": 1, "training": 1, "dialect": 1}
VERSIONS |= {"timeline": 1}  # only in a model with a time


class _NewerModelError(Exception):
    pass


def save_model(model: FittedModel, path: PathLike) -> None:
    store.write(path, _parts_of(model))


def identity_of(model: FittedModel | PathLike) -> str:
    """That of its file. A model without one, as a scan's, has that of the file that it would make."""
    return store.identity(
        store.packed(_parts_of(model)) if isinstance(model, FittedModel) else Path(model).read_bytes()
    )


def _parts_of(model: FittedModel) -> dict[str, Part]:
    contents = {
        "columns": _schema_as_tree(model.schema),
        "scaler": _as_tree(model.scorer.scaler),
        "evidence": _as_tree(model.scorer.evidence),
        "calibration": _as_tree(model.calibration),
        "explainer": _as_tree(model.explainer),
        "training": _as_tree(model.training),
        "dialect": _as_tree(model.dialect),
    }
    if model.timeline is not None:
        contents["timeline"] = _timeline_as_tree(model.timeline, model.scorer)
    parts = {kind: Part(kind, VERSIONS[kind], content) for kind, content in contents.items()}
    params = model.scorer.params
    return parts | {"method": Part(model.method, params.version, _as_tree(params))}


def load_model(path: PathLike) -> FittedModel:
    contents = store.read(path)
    try:
        parts = {name: _up_to_date(part) for name, part in migrations.parts_of(contents).items()}
        model = _assembled(parts)
        check_soundness(model)
    except _NewerModelError as error:
        raise InputError(f"{path} holds {error}, which this Oddrow does not know; upgrade Oddrow") from None
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together") from error
    return model


def _up_to_date(part: Part) -> Part:
    if part.kind not in VERSIONS and part.kind not in METHODS:
        raise _NewerModelError(f"a part or method {quoted(part.kind)}")
    present = VERSIONS.get(part.kind) or METHODS[part.kind].recipe.params_type.version
    if part.version > present:
        raise _NewerModelError(f"version {part.version} of its {part.kind} part")
    return migrations.upgraded(part, present)


def _assembled(parts: dict[str, Part]) -> FittedModel:
    method = parts["method"]
    recipe = METHODS[method.kind].recipe
    params = _from_tree(reduce(or_, recipe.earlier_params_types, recipe.params_type), method.content)
    evidence = _from_tree(Evidence | Novelty, parts["evidence"].content)
    scorer, timeline = Scorer(_from_tree(Scaler, parts["scaler"].content), params, evidence), None
    if "timeline" in parts:
        timeline, scorer = _timeline_from_tree(parts["timeline"].content, scorer)
    return FittedModel(
        method=method.kind,
        schema=_schema_from_tree(parts["columns"].content),
        scorer=scorer,
        calibration=_from_tree(Calibration, parts["calibration"].content),
        explainer=_from_tree(Explainer, parts["explainer"].content),
        training=_from_tree(Training, parts["training"].content),
        dialect=_from_tree(Dialect, parts["dialect"].content),
        timeline=timeline,
    )


def _timeline_as_tree(timeline: FittedTimeline, scorer: Scorer) -> Tree:
    return {
        "columns": _schema_as_tree(Schema((timeline.clock, *timeline.numbers), order=())),
        "windows": _as_tree(timeline.windows),
        "habits": _as_tree(timeline.habits),
        "signals": [scorer.signal_count, scorer.shown_signals],
        "blend": _as_tree(scorer.blend),
    }


def _timeline_from_tree(tree: Tree, scorer: Scorer) -> tuple[FittedTimeline, Scorer]:
    clock, *columns = _schema_from_tree(tree["columns"]).columns
    windows, numbers = (
        _from_tree(EventWindows | SeriesWindows, tree["windows"]),
        [one for one in columns if isinstance(one, Number)],
    )
    if not isinstance(clock, Time) or tuple(number.name for number in numbers) != windows.numbers:
        raise ValueError("the timeline's columns are not those of its windows")
    habits = _from_tree(EventHabits if isinstance(windows, EventWindows) else SeriesHabits, tree["habits"])
    count, shown = msgspec.convert(tree["signals"], tuple[int, int])
    scorer = replace(scorer, signal_count=count, shown_signals=shown, blend=_from_tree(SignalBlend, tree["blend"]))
    return FittedTimeline(clock, tuple(numbers), windows, habits), scorer


def _as_tree(node: Any) -> Tree:
    if isinstance(node, msgspec.Struct):
        tag = node.__struct_config__.tag
        fields = {name: _as_tree(value) for name, value in msgspec.structs.asdict(node).items()}
        return fields if tag is None else {"kind": tag} | fields
    return list(map(_as_tree, node)) if isinstance(node, tuple) else node


def _from_tree(kind: Any, tree: Tree) -> Any:
    record = msgspec.convert(tree, kind)
    _check_complete(record, tree)
    return record


def _check_complete(node: Any, tree: Tree) -> None:
    """A field left to its default would let today's constant into an old model; a spare one would be lost."""
    if isinstance(node, msgspec.Struct):
        if tree.keys() - {"kind"} != set(node.__struct_fields__):
            raise ValueError(f"the fields of {type(node).__name__} are not those in the file")
        for name, value in msgspec.structs.asdict(node).items():
            _check_complete(value, tree[name])
    elif isinstance(node, tuple) and node and isinstance(node[0], msgspec.Struct):
        for item, branch in zip(node, tree, strict=True):
            _check_complete(item, branch)


def _schema_as_tree(schema: Schema) -> Tree:
    """The columns share one spelling, which is written once."""
    columns = [{"role": column.role} | _as_tree(column) for column in schema.columns]
    for column in columns:
        spelling = column.pop("spelling")
    return {
        "spelling": asdict(spelling),
        "columns": columns,
        "order": list(schema.order),
        "has_names": schema.has_names,
    }


def _schema_from_tree(tree: Tree) -> Schema:
    spelling, codecs = msgspec.convert(tree["spelling"], Spelling), {codec.role: codec for codec in roles.CODECS}
    columns: list[Codec] = []
    for column in tree["columns"]:
        fields = {**column, "spelling": spelling}
        if (role := fields.pop("role")) not in codecs:
            raise _NewerModelError(f"a column of the role {quoted(role)}")
        columns.append(_from_tree(codecs[role], fields))
    order, has_names = msgspec.convert((tree["order"], tree["has_names"]), tuple[tuple[int, ...], bool])
    return Schema(tuple(columns), order, has_names)
