"""From options and a table to a fitted model, for `fit` and `scan`."""

from argparse import Namespace
from dataclasses import replace

from oddrow.cli.inputs import label_rule, watched
from oddrow.errors import InputError, quoted
from oddrow.fitting.detector import DetectorRecipe
from oddrow.fitting.networks import NetworkRecipe
from oddrow.fitting.pipeline import Plan, fit_model
from oddrow.fitting.recipe import Recipe
from oddrow.methods.csvae import ComplementaryVae
from oddrow.methods.dvagmm import Dvagmm
from oddrow.model.model import Model
from oddrow.tables.labels import UNLABELLED
from oddrow.tables.names import column_named, name_key
from oddrow.tables.reading import Table
from oddrow.tables.sampling import Sample, Sampling, merge
from oddrow.terminal import note
from oddrow.threads import cores, pipelined

_NETWORKS = {"dvagmm": Dvagmm, "csvae": ComplementaryVae}
_USUAL_RATE = 0.01


def fit_table(options: Namespace, table: Table, is_scan: bool = False) -> Model:
    rule, roles = label_rule(options), _roles(options, table)
    label = None if options.label is None else column_named(options.label, table.flat_names)
    if options.seed < 0:
        raise InputError("--seed must be 0 or more")
    roles.pop(label or "", None)
    recipe, settings = _recipe(options)
    sampling = Sampling(label, rule, tuple(name for name, role in roles.items() if role == "category"), options.seed)
    if getattr(options, "scheduler", None):
        from oddrow.cluster import sample_on_cluster

        sample = sample_on_cluster(options.scheduler, table, sampling)
    else:
        chunks = watched(table, "Reading")
        sample = merge(pipelined(lambda chunk: Sample.of(chunk, sampling), chunks, cores()))
    if sample is None:
        raise InputError(f"{table.sources[0].name} has no rows")
    if absent := rule.describe_absent(sample.labels):
        raise InputError(f"in column {quoted(label)}, {absent}")
    if sample.is_partial:
        note(sample.announcement)
    if options.method == "auto":
        settings["normal_label"] = list(rule.normal) or None
        settings["assume_clean"] = options.clean or not sample.totals[UNLABELLED]
    settings |= {
        "anomaly_label": list(rule.anomaly) or None,
        "column_roles": roles or None,
        "random_state": options.seed,
    }
    plan = Plan(recipe, sampling, options.false_alarm_rate or _USUAL_RATE, roles, settings, is_scan=is_scan)
    return replace(fit_model(sample, plan), dialect=table.dialect)


def _recipe(options: Namespace) -> tuple[Recipe, dict[str, object]]:
    """Built without the estimators, which would cost the second that scikit-learn takes to import."""
    if options.method in _NETWORKS:
        return NetworkRecipe(_NETWORKS[options.method](), options.epochs), {"epochs": options.epochs}
    if options.epochs is not None:
        raise InputError("--epochs is for --method dvagmm or csvae; the default detector trains no network")
    return DetectorRecipe(options.clean), {}


def _roles(options: Namespace, table: Table) -> dict[str, str]:
    roles: dict[str, str] = {}
    known = set(map(name_key, table.flat_names))
    for role in ("ignore", "number", "category"):
        for given in getattr(options, role):
            for name in [given] if name_key(given) in known else given.split(","):
                if roles.setdefault(column_named(name, table.flat_names), role) != role:
                    raise InputError(f"column {quoted(name)} is given two roles")
    return roles
