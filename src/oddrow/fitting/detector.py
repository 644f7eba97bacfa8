"""The default detector's recipe. docs/detector.md explains it, and what each part earns."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from oddrow.fitting import labelled
from oddrow.fitting.members import COARSE, Grain, ViewKind, fit_cells, fit_local, fit_prototypes, fit_view
from oddrow.fitting.recipe import Fitted, Rows
from oddrow.fitting.trimming import plain_rows
from oddrow.maths.arrays import Params, single_precision
from oddrow.methods import detector
from oddrow.methods.features import Encoding
from oddrow.model.scorer import in_blocks
from oddrow.threads import in_parallel

_MOST_ROWS = 20_000
_ROWS_AGAINST_LABELS = 4000
_SHARPNESS = 6.0  # of the soft maximum over the groups of members
_CORE_LEAD = 2.4  # past this lead over the fine members they count for less, being tight
_CORE_START = 0.7  # on a typical row, the cores count a little more than the fine members
_TYPICAL_SCORE = 20.0  # the origin is arbitrary; this keeps the plainest rows well above zero
_UNBOUNDED = 1e6
_FITTERS = {"cells": fit_cells, "prototypes": fit_prototypes, "local": fit_local}
# Beside the labels' vote, in deviations. Mild oddness counts for little; plain oddness must win by itself.
_ODDNESS_SLOPES, _ODDNESS_OFFSETS = (0.3, 1.2), (-0.4, -3.7)


class View(NamedTuple):
    kind: ViewKind
    members: tuple[str, ...]  # keys of `detector.ENERGIES`


_CORE = View("soft", ("cells", "prototypes"))


@dataclass(frozen=True)
class DetectorRecipe:
    """All fields but the first exist for the ablation."""

    assume_clean: bool = False
    views: tuple[View, ...] = (
        View("standard", ("local",)),
        View("range", ("cells", "local")),
        View("soft", ("local", "prototypes")),
    )
    grain: Grain = field(default_factory=Grain)
    trimmed_shares: tuple[float, ...] = (0.3, 0.45, 0.6)  # of unlabelled rows, left out of each core
    vote_weights: tuple[float, float] = (3.0, 1.0)  # of the smooth model and the trees

    name = "detector"
    encoding = Encoding()
    is_stable = True

    @property
    def expects_anomalies(self) -> bool:
        return not self.assume_clean

    def fit(self, rows: Rows, rng: np.random.Generator) -> Fitted:
        is_flag = rows.kinds.is_flag
        ordinary, is_confirmed = _thinned(rows, rng)
        has_core = bool(self.trimmed_shares) and self.expects_anomalies and not is_confirmed.all()
        tasks: list[tuple[View, Grain, np.ndarray | slice]] = [(view, self.grain, slice(None)) for view in self.views]
        if has_core:
            # The fine members would learn a crowd of anomalies as normal; the cores never see it.
            masks = plain_rows(ordinary, is_flag, self.trimmed_shares, rng)
            tasks += [(_CORE, COARSE, is_confirmed | is_plain) for is_plain in masks]
        seeds = rng.spawn(len(tasks))

        def fit_one(at: int) -> Params:
            view, grain, chosen = tasks[at]
            return _fit_members(view, grain, ordinary[chosen], is_flag, seeds[at])

        fitted = in_parallel(fit_one, range(len(tasks)))
        params: Params = {"views": {str(at): view for at, view in enumerate(fitted)}}
        against = ordinary[:_ROWS_AGAINST_LABELS]
        votes = in_blocks(partial(detector.energies, params), against)
        is_fine = np.arange(votes.shape[1]) < sum(len(view.members) for view in self.views)
        groups = np.array([members / members.sum() for members in (is_fine, ~is_fine) if members.any()]).T
        leads = np.array([0, _CORE_LEAD][: groups.shape[1]])
        if not len(rows.anomalies):
            return Fitted(
                params | {"blend": _centred(votes, _SHARPNESS * groups, _CORE_START * (leads > 0), _SHARPNESS * leads)}
            )
        anomalies = rng.permutation(rows.anomalies)[:_ROWS_AGAINST_LABELS]
        energies = np.r_[votes, in_blocks(partial(detector.energies, params), anomalies)]
        # Among rows that hold anomalies too, being odd says little about being labelled.
        trust = 0.4 if has_core else 1.0
        part, likeness = labelled.fit_labelled(np.r_[against, anomalies], energies, len(against), is_flag, trust, rng)
        return Fitted(params | {"labelled": part, "blend": self._blend(np.c_[votes, likeness], groups, leads)})

    def _blend(self, votes: np.ndarray, groups: np.ndarray, leads: np.ndarray) -> Params:
        """The layer from votes to parts: each group's oddness at two slopes, then likeness to the labels."""
        oddness = np.r_[groups, np.zeros((2, groups.shape[1]))]
        deviation = (votes @ oddness[:, -1]).std() + 0.05
        likeness = np.r_[np.zeros(len(groups)), self.vote_weights]
        likeness /= (votes @ likeness).std() + 0.05
        gentle, steep = (slope * oddness / deviation for slope in _ODDNESS_SLOPES)
        weight = np.c_[gentle, steep, gentle[:, -1] + likeness]
        offsets = np.r_[np.repeat(_ODDNESS_OFFSETS, len(leads)), 0]
        leads = np.r_[_ODDNESS_SLOPES[0] * leads / deviation, np.full(len(leads) + 1, _UNBOUNDED)]
        return _centred(votes, weight, offsets, leads)


def _centred(votes: np.ndarray, weight: np.ndarray, offsets: np.ndarray | float, leads: np.ndarray) -> Params:
    bias = _TYPICAL_SCORE + offsets - np.median(votes @ weight, axis=0)
    # The lead counts from the fine members' usual top, as a flood of equal rows scores lowest of all with them.
    floor = np.quantile(votes @ weight[:, 0] + bias[0], 0.95)
    return single_precision({"weight": weight, "bias": bias, "lead": leads, "floor": floor})


def _fit_members(view: View, grain: Grain, rows: np.ndarray, is_flag: np.ndarray, rng: np.random.Generator) -> Params:
    params = fit_view(view.kind, rows, is_flag)
    viewed = detector.view(params, rows)
    return params | {member: _FITTERS[member](viewed, rng, grain) for member in view.members}


def _thinned(rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A shuffled, bounded sample, in which a few confirmed rows are repeated until the mixtures notice them."""
    chosen = rng.permutation(len(rows.ordinary))[:_MOST_ROWS]
    confirmed = np.flatnonzero(rows.is_confirmed)
    copies = min(len(chosen) // 100, len(chosen) // (5 * len(confirmed))) if len(confirmed) else 0
    if copies < 2:
        return rows.ordinary[chosen], rows.is_confirmed[chosen]
    extra = rows.ordinary[np.repeat(confirmed, copies)]
    varies = ~rows.kinds.is_binary & ~rows.kinds.is_flag
    spread = varies * 0.02 * np.abs(extra - np.median(rows.ordinary[chosen], axis=0))
    extra = (extra + spread * rng.normal(size=extra.shape)).astype(np.float32)
    order = rng.permutation(len(chosen) + len(extra))
    is_confirmed = np.r_[rows.is_confirmed[chosen], np.ones(len(extra), bool)]
    return np.r_[rows.ordinary[chosen], extra][order], is_confirmed[order]
