"""The default detector's score: mixture energies in several views of a row, and the pull of labelled anomalies."""

from oddrow.maths import mixture
from oddrow.maths.arrays import (
    Array,
    Params,
    clamp,
    columns_at,
    log_sum_exp,
    look_up,
    namespace,
    product,
    row_sum,
    squared_norm,
)
from oddrow.maths.clustering import nearest_distance
from oddrow.maths.layers import dense

_DISCOUNT = 0.93  # on what a part has beyond its allowed lead over the first
# A distance is a difference of squares. Adding this share of them keeps it far above float32's error.
ROUNDING_FLOOR = 2e-3
_WIDEST_VIEW = 6.0  # the labelled part saw nothing farther out, so it must not extrapolate


def view(params: Params, rows: Array) -> Array:
    """Columns rescaled; a soft view first draws in long tails with asinh."""
    if "median" in params:
        rows = namespace(rows).asinh((rows - params["median"]) * params["softness"])
    return (rows - params["centre"]) * params["gain"]


def prototype_energy(params: Params, viewed: Array) -> Array:
    """Hundreds of small round components: the log distance to the nearest."""
    if "whitening" in params:
        viewed = product(viewed, params["whitening"])
    return namespace(viewed).log(
        nearest_distance(params, viewed) + params["floor"] + ROUNDING_FLOOR * squared_norm(viewed)
    )


def local_energy(params: Params, viewed: Array) -> Array:
    """Full-covariance components in the leading directions, plus what those directions miss."""
    xp, outside = namespace(viewed), 0.0
    if "axes" in params:
        inside = product(viewed, params["axes"])
        outside = squared_norm(viewed - product(inside, params["axes"].mT)) * params["outside_precision"]
        viewed = inside
    return xp.log(1 + xp.min(mixture.distances(params, viewed), axis=1) + outside)


def cell_energy(params: Params, viewed: Array) -> Array:
    """Many axis-aligned components, each with its own variances, in all columns."""
    xp = namespace(viewed)
    return xp.log(1 + xp.abs(xp.min(dense(params, xp.concat([viewed * viewed, viewed], axis=1)), axis=1)))


ENERGIES = {"cells": cell_energy, "prototypes": prototype_energy, "local": local_energy}


def energies(params: Params, rows: Array) -> Array:
    """One column for each member; (n, members)."""
    members = []
    for _, fitted in sorted(params["views"].items()):
        viewed = view(fitted, rows)
        members += [energy(fitted[kind], viewed)[:, None] for kind, energy in ENERGIES.items() if kind in fitted]
    return namespace(rows).concat(members, axis=1)


def evidence(params: Params, rows: Array, member_energies: Array) -> Array:
    """What the labelled part looks at: the row, and how odd each member finds it."""
    standardised = (member_energies - params["energy_centre"]) * params["energy_gain"]
    return clamp(namespace(rows).concat([view(params["view"], rows), standardised], axis=1), _WIDEST_VIEW)


def hidden_units(params: Params, inputs: Array) -> Array:
    return namespace(inputs).maximum(dense(params["hidden"], inputs), 0.0)


def smooth_vote(params: Params, inputs: Array) -> Array:
    """A logistic model on the inputs and on random rectified units."""
    return (product(inputs, params["direct"]) + product(hidden_units(params, inputs), params["output"]))[:, 0]


def tree_vote(params: Params, inputs: Array) -> Array:
    """Boosted trees that ask one question at each level, so a leaf's number is a sum of answers."""
    xp, leaves = namespace(inputs), params["first_leaves"]
    for level in range(params["columns"].shape[0]):
        answers = columns_at(inputs, params["columns"][level, :]) > params["thresholds"][level, :]
        leaves = leaves + xp.astype(answers, inputs.dtype) * float(2**level)
    return row_sum(look_up(params["leaves"], leaves))


def parts(params: Params, rows: Array) -> Array:
    """The evidence of being odd, and if there were labels, of being like them; (n, parts)."""
    xp, members = namespace(rows), energies(params, rows)
    votes = [members]
    if labelled := params.get("labelled"):
        inputs = evidence(labelled, rows, members)
        votes += [smooth_vote(labelled["smooth"], inputs)[:, None], tree_vote(labelled["trees"], inputs)[:, None]]
    blended = dense(params["blend"], xp.concat(votes, axis=1))
    excess = blended - xp.maximum(blended[:, :1], params["blend"]["floor"]) - params["blend"]["lead"]
    return blended - _DISCOUNT * xp.maximum(excess, 0.0)


def score(params: Params, rows: Array) -> Array:
    """A soft maximum: either kind of evidence is enough, so labels cannot talk an odd row back to normal."""
    return log_sum_exp(parts(params, rows))


def likeness(params: Params, rows: Array) -> Array:
    """Positive where the labels, more than oddness, raise the score."""
    both = parts(params, rows)
    return both[:, -1] - namespace(both).max(both[:, :-1], axis=1)
