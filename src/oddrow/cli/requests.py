"""From options to what the engine is asked for."""

from argparse import Namespace
from dataclasses import fields

import polars as pl

from oddrow.context.choosing import AUTO
from oddrow.engine.details import json_kinds
from oddrow.engine.request import FitRequest, check_label_column
from oddrow.engine.results import Additions, Explained, Output
from oddrow.engine.top import Top
from oddrow.errors import InputError, quoted
from oddrow.methods.base import Recipe
from oddrow.methods.registry import METHODS, choices
from oddrow.model.calibration import USUAL_RATE
from oddrow.model.fitted import FittedModel
from oddrow.model.saving import identity_of
from oddrow.tables.json_types import JsonTypes
from oddrow.tables.labels import LabelRule
from oddrow.tables.names import INCIDENT, column_named, free_name, name_key
from oddrow.tables.reading import FileTable
from oddrow.tables.writing import Writer, format_of


def fit_request(options: Namespace, table: FileTable) -> FitRequest:
    method = choices()[options.method]
    return FitRequest(
        method=method,
        labels=label_rule(options),
        roles=_roles(options, table),
        label_column=label_column(options, table),
        recipe=_recipe(options, METHODS[method].recipe),
        false_alarm_rate=options.false_alarm_rate or USUAL_RATE,
        seed=options.seed,
        time=None if options.rows_only else options.time,
        by=AUTO if options.by is None else tuple(filter(None, options.by)),
        verdicts=options.verdicts,
    )


def label_rule(options: Namespace) -> LabelRule:
    rule = LabelRule.of_two_classes(options.normal, options.anomaly)
    if options.label is None and rule.names_any:
        raise InputError("--normal and --anomaly need --label, to name the column that holds them")
    check_label_column(options.label, rule)
    return rule


def label_column(options: Namespace, table: FileTable) -> str | None:
    """A file without the column is unlabelled, but some file must have it."""
    return None if options.label is None else column_named(options.label, table.flat_names)


def top_of(options: Namespace) -> Top | None:
    return None if options.top is None else Top.of(options.top)


def output_of(options: Namespace, model: FittedModel, table: FileTable, has_incidents: bool = False) -> Output:
    file_format = format_of(options.output, options.format)
    is_for_programs = file_format == "jsonl"
    explained: Explained = "none"
    if options.explain or options.explain_all or is_for_programs:
        explained = "all" if options.explain_all and not options.only_flagged else "flagged"
    own = table.schema or pl.Schema(dict.fromkeys(model.dialect.names, pl.String))  # an empty file names none
    model_id = identity_of(getattr(options, "model", model)) if is_for_programs else None
    additions = Additions.after(own.names(), explained, model_id, has_marks=options.verdicts is not None)
    columns = pl.Schema({**own, **additions.schema})
    if has_incidents:
        columns[free_name(INCIDENT, own.names())] = pl.Int64()
    writer = Writer(options.output, file_format, columns, table.headings, escape_formulas=not options.no_escape)
    json_types = _json_types(model, table) if is_for_programs else None
    return Output(model, table.columns, additions, writer, options.only_flagged, json_types)


def _json_types(model: FittedModel, table: FileTable) -> JsonTypes:
    first = table.first_chunk()
    renames = table.columns.renames(first.frame.columns if first else [])
    return JsonTypes.of(json_kinds(model, table.schema.names()), first, renames)


def _recipe(options: Namespace, kind: type[Recipe]) -> Recipe:
    given = {"assume_clean": options.clean, "epochs": options.epochs}
    known = {setting.name for setting in fields(kind)}
    if options.epochs is not None and "epochs" not in known:
        raise InputError(f"--epochs is for a method that trains a network, which --method {options.method} does not")
    return kind(**{name: value for name, value in given.items() if name in known})


def _roles(options: Namespace, table: FileTable) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role in ("ignore", "number", "category"):
        for given in getattr(options, role):
            for name in [given] if name_key(given) in map(name_key, table.flat_names) else given.split(","):
                if roles.setdefault(column_named(name, table.flat_names), role) != role:
                    raise InputError(f"column {quoted(name)} is given two roles")
    return roles
