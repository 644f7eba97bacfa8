"""Format 1, of release 0.1.0. It had no parts, told variants apart by their keys, and left constants in the code."""

from collections.abc import Callable

import numpy as np

from oddrow.model.store import Contents, Part, Tree

VERSION = 0  # of the parts that `parts_of` cuts such a file into

_BLANKS = ["", "#n/a", "(empty)", "-", "--", "-nan", ".", "<na>", "?", "\\n", "n.a.", "n/a", "na", "nan", "nat"]
_BLANKS += ["none", "null"]
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
_WHYS = {"number": "numbers", "boolean": "true or false, or 0 or 1", "category": "text or codes"}
_CODEC_FIELDS = {"number": "unit", "boolean": "unit", "category": "values counts is_complete", "ignored": ""}


def parts_of(contents: Contents) -> dict[str, Part]:
    facts, arrays = contents.facts, _nested(contents.arrays)
    method, _, scoring = facts["method"].partition("-")  # as in 'dsebm-energy'
    names = [column["name"] for column in facts["schema"]["columns"]]
    calibration = {"count": facts["calibration_rows"], "is_estimate": facts["is_estimate"]}
    pieces = {
        "columns": facts["schema"],
        "scaler": arrays["features"],
        "evidence": arrays["features"] | {"novelty_weight": facts["novelty_weight"]},
        "calibration": arrays["calibration"] | calibration | {"rate": facts["false_alarm_rate"]},
        "explainer": arrays["explainer"],
        "training": facts["training"] | {"false_alarm_rate": facts["false_alarm_rate"]},
        "dialect": facts["layout"] or {"names": names},
    }
    parts = {kind: Part(kind, VERSION, content) for kind, content in pieces.items()}
    return parts | {"method": Part(method, VERSION, arrays["method"] | ({"scoring": scoring} if scoring else {}))}


def _nested(arrays: Tree) -> Tree:
    tree: Tree = {}
    for path, array in arrays.items():
        *parents, name = path.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    return tree


def _picked(old: Tree, names: str) -> Tree:
    return {name: old[name] for name in names.split()}


def _dense(old: Tree) -> Tree:
    return _picked(old, "weight bias")


def _in_order(numbered: Tree) -> list[Tree]:
    return [numbered[str(at)] for at in range(len(numbered))]


def _columns(old: Tree) -> Tree:
    columns = [
        _picked(column, f"role name {_CODEC_FIELDS[column['role']]}")
        | {"why": column["remark"] or _WHYS[column["role"]]}
        | ({"targets": [], "rows": sum(column["counts"])} if column["role"] == "category" else {})
        for column in old["columns"]
    ]
    spelling = {"blanks": _BLANKS, "truths": _TRUTHS, "reads_shorthand": False}
    return _picked(old, "order has_names") | {"columns": columns, "spelling": spelling}


def _scaler(old: Tree) -> Tree:
    numbers = _picked(old, "centre scale blank_columns blank_above") | {"slots": None, "largest_input": 1e4}
    numbers |= {"is_softened": old.get("is_softened"), "had_infinity": bool((old["blank_above"] > 0).any())}
    categories = old.get("categories")
    if categories is not None:
        standardiser = _picked(categories, "centre gain") if "gain" in categories else None
        categories = _picked(categories, "flag_columns flag_codes rarity starts") | {
            "standardiser": standardiser,
            "stand_ins": None,
        }
    return {"numbers": numbers, "categories": categories}


def _evidence(old: Tree) -> Tree:
    checks = _picked(old, "centre scale low high to_deviations is_constant never_blank blank_above")
    never_unseen = old["categories"]["never_unseen"] if "categories" in old else np.zeros(0, np.float32)
    constants = {"kind": "novelty", "largest_deviation": 1e33}
    return checks | constants | {"never_unseen": never_unseen, "weight": old["novelty_weight"]}


def _calibration(old: Tree) -> Tree:
    return _picked(old, "knots count is_estimate rate") | {"shares": (1 + old["above"]) / (1 + old["count"])}


def _explainer(old: Tree) -> Tree:
    lens = _picked(old, "median knee gain had_infinity blank_columns last_outcomes starts")
    if "precisions" in old:
        precision = {"kind": "full", "matrices": old["precisions"]}
    else:
        precision = {"kind": "low rank", "noise_precision": old["noise_precision"].item(), "factors": old["factors"]}
    return {
        "lens": lens | {"outcome_count": len(old["outcome_offsets"]), "farthest": 40.0},
        "density": _picked(old, "log_peaks means diagonals") | {"precision": precision, "freedom": 10.0},
        "outside_weight": 8.0,
        "families": np.arange(len(old["median"]) + len(old["last_outcomes"])),
        **_picked(old, "log_shares commonest lowest highest range usual is_whole profile"),
        **_picked(old, "offsets outcome_offsets surprise blank_surprise"),
    }


def _training(old: Tree) -> Tree:
    """The command did not record that `--normal` alone makes the other labels anomalies."""
    settings = old["settings"] | _picked(old, "label_column false_alarm_rate")
    if old["label_column"] is not None and not settings["anomaly_label"]:
        if settings.get("normal_label"):
            settings["other_labels"] = "anomaly"
        else:  # nor, for a network, which labels were normal
            settings["anomaly_label"] = old["anomaly_kinds"] or None
    kept = _picked(old, "rows sampled_rows confirmed_normal anomalies anomaly_kinds steps history")
    return kept | {"settings": settings}


def _dialect(old: Tree) -> Tree:
    return {
        "delimiter": ",",
        "quote": '"',
        "decimal": None,
        "comment": None,
        "padded": False,
        "spaced_tabs": False,
        "declared": None,
    } | old


def _view(old: Tree) -> Tree:
    softener = _picked(old, "median softness") if "median" in old else None
    return {"softener": softener, "standardiser": _picked(old, "centre gain")}


def _panel(old: Tree) -> Tree:
    members: list[Tree] = []
    if cells := old.get("cells"):
        members.append({"kind": "cells", "distances": _dense(cells)})
    if prototypes := old.get("prototypes"):
        floors = {"floor": prototypes["floor"].item(), "rounding_floor": 2e-3}
        shape = {"whitening": prototypes.get("whitening"), "centres": _dense(prototypes)}
        members.append({"kind": "prototypes"} | shape | floors)
    if local := old.get("local"):
        subspace = None
        if "axes" in local:
            subspace = {"axes": local["axes"], "outside_precision": local["outside_precision"].item()}
        members.append({"kind": "local", "subspace": subspace, "whiteners": _dense(local)})
    return {"view": _view(old), "members": members}


def _detector(old: Tree) -> Tree:
    labelled, blend = old.get("labelled"), old["blend"]
    if labelled is not None:
        standardiser = {"centre": labelled["energy_centre"], "gain": labelled["energy_gain"]}
        evidence = {"view": _view(labelled["view"]), "energy_standardiser": standardiser, "widest": 6.0}
        labelled = _picked(labelled, "smooth trees") | {"evidence": evidence}
    return {
        "kind": "mixtures",
        "panels": list(map(_panel, _in_order(old["views"]))),
        "labelled": labelled,
        "blend": {"layer": _dense(blend), "lead": blend["lead"], "floor": blend["floor"].item(), "discount": 0.93},
    }


def _autoencoder(old: Tree) -> Tree:
    return {"encoder": _in_order(old["encoder"]), "decoder": _in_order(old["decoder"])}


def _mixture_network(old: Tree) -> Tree:
    density = {"whiteners": _dense(old["mixture"]), "log_peak": old["mixture"]["log_peak"]}
    return {"compression": _autoencoder(old) | {"smoothing": 1e-3}, "density": density}


def _vae(old: Tree) -> Tree:
    kinds = _picked(old["kinds"], "is_gaussian is_binary") | {"groups": old["kinds"].get("groups")}
    constants = {"scoring": old["scoring"].tolist(), "smallest_variance": 0.05, "largest_logit": 30.0}
    return _autoencoder(old) | _picked(old, "log_variance") | kinds | constants


STEPS: dict[str, Callable[[Tree], Tree]] = {
    "columns": _columns,
    "scaler": _scaler,
    "evidence": _evidence,
    "calibration": _calibration,
    "explainer": _explainer,
    "training": _training,
    "dialect": _dialect,
    "detector": _detector,
    "dvagmm": _mixture_network,
    "dagmm": _mixture_network,
    "csvae": _vae,
    "vae": _vae,
    "pae": _autoencoder,
    "dcn": lambda old: _autoencoder(old) | _picked(old, "centres"),
    "dsebm": lambda old: old | {"layers": _in_order(old["layers"])},
    "ocsvm": lambda old: old | {"gamma": old["gamma"].item()},
}
