"""The default detector's recipe. docs/detector.md explains it, and what each part earns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from oddrow.fitting import labelled
from oddrow.fitting.members import ViewKind, fit_cells, fit_local, fit_prototypes, fit_view
from oddrow.fitting.recipe import Fitted, Rows
from oddrow.maths.arrays import Params, single_precision
from oddrow.methods import detector
from oddrow.methods.features import Encoding
from oddrow.model.scorer import in_blocks
from oddrow.threads import in_parallel

_MOST_ROWS = 20_000
_ROWS_AGAINST_LABELS = 4000
_PROTOTYPES, _CORE_PROTOTYPES = 256, 16
_SHARPNESS = 6.0  # of the soft maximum over the groups of members
_TYPICAL_SCORE = 10.0  # away from zero, so that a relative tolerance on scores means something


class View(NamedTuple):
    kind: ViewKind
    members: tuple[str, ...]  # keys of `detector.ENERGIES`


@dataclass(frozen=True)
class DetectorRecipe:
    """All fields but the first exist for the ablation."""

    assume_clean: bool = False
    views: tuple[View, ...] = (
        View("standard", ("local",)),
        View("range", ("cells", "local")),
        View("soft", ("local", "prototypes")),
    )
    trimmed_share: float = 0.4  # of unlabelled rows, left out of the core
    caution: float = 1.0
    vote_weights: tuple[float, float] = (2.0, 1.0)  # of the smooth model and the trees

    name = "detector"
    encoding = Encoding()
    is_stable = True

    @property
    def expects_anomalies(self) -> bool:
        return not self.assume_clean

    def fit(self, rows: Rows, rng: np.random.Generator) -> Fitted:
        is_flag = rows.layout.groups.any(axis=1)
        ordinary, is_confirmed = _thinned(rows, rng)
        is_dirty = self.expects_anomalies and not is_confirmed.all()
        has_core = is_dirty and self.trimmed_share > 0
        tasks: list[Callable[[np.random.Generator], Params]] = [
            partial(_fit_members, view, ordinary, is_flag, self.caution * is_dirty) for view in self.views
        ]
        if has_core:
            tasks.append(partial(_fit_core, ordinary, is_confirmed, is_flag, self.trimmed_share))
        seeds = rng.spawn(len(tasks))
        fitted = in_parallel(lambda at: tasks[at](seeds[at]), range(len(tasks)))
        params: Params = {"views": {str(at): view for at, view in enumerate(fitted)}}
        against = ordinary[:_ROWS_AGAINST_LABELS]
        votes = in_blocks(partial(detector.energies, params), against)
        fine = sum(len(view.members) for view in self.views)
        groups = np.c_[
            np.r_[np.full(fine, 1 / fine), [0] * has_core], *[np.arange(fine + 1) == fine] * has_core
        ]
        if not len(rows.anomalies):
            return Fitted(params | {"blend": _centred(votes, _SHARPNESS * groups, 0.0)})
        anomalies = rng.permutation(rows.anomalies)[:_ROWS_AGAINST_LABELS]
        energies = np.r_[votes, in_blocks(partial(detector.energies, params), anomalies)]
        part, likeness = labelled.fit_labelled(
            np.r_[against, anomalies], energies, len(against), is_flag, rng
        )
        return Fitted(params | {"labelled": part, "blend": self._blend(np.c_[votes, likeness], groups)})

    def _blend(self, votes: np.ndarray, groups: np.ndarray) -> Params:
        """The layer from votes to parts: each group's oddness, and likeness to the labels with some oddness."""
        oddness = np.r_[groups, np.zeros((2, groups.shape[1]))]
        oddness /= (votes @ oddness[:, -1]).std() + 0.05
        likeness = np.r_[np.zeros(len(groups)), self.vote_weights]
        likeness /= (votes @ likeness).std() + 0.05
        weight = 0.3 * np.c_[oddness, oddness[:, -1]]
        weight[:, -1] += likeness
        return _centred(votes, weight, np.r_[np.full(groups.shape[1], -0.3), 0])


def _centred(votes: np.ndarray, weight: np.ndarray, offsets: np.ndarray | float) -> Params:
    bias = _TYPICAL_SCORE + offsets - np.median(votes @ weight, axis=0)
    return single_precision({"weight": weight, "bias": bias})


def _fit_members(
    view: View, rows: np.ndarray, is_flag: np.ndarray, caution: float, rng: np.random.Generator
) -> Params:
    params = fit_view(view.kind, rows, is_flag)
    viewed = detector.view(params, rows)
    fitters: dict[str, Callable[[], Params]] = {
        "cells": partial(fit_cells, viewed, rng, caution),
        "local": partial(fit_local, viewed, rng, caution),
        "prototypes": partial(fit_prototypes, viewed, rng, _PROTOTYPES, whiten=True),
    }
    return params | {member: fitters[member]() for member in view.members}


def _fit_core(
    rows: np.ndarray, is_confirmed: np.ndarray, is_flag: np.ndarray, trimmed: float, rng: np.random.Generator
) -> Params:
    """A few prototypes of the plainest rows. The other members would learn a crowd of anomalies as normal."""
    oddness = _coarse_oddness(rows, is_flag, rng)
    core = rows[is_confirmed | (oddness <= np.quantile(oddness, 1 - trimmed))]
    params = fit_view("soft", core, is_flag)
    prototypes = fit_prototypes(detector.view(params, core), rng, _CORE_PROTOTYPES, whiten=False)
    return params | {"prototypes": prototypes}


def _coarse_oddness(rows: np.ndarray, is_flag: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A first score too stiff to bend around a cluster of anomalies: histograms and one Gaussian."""
    viewed = detector.view(fit_view("soft", rows, is_flag), rows)
    low, extent = viewed.min(axis=0), np.ptp(viewed, axis=0) + 1e-5
    bins = np.minimum((viewed - low) / extent * 16, 15).astype(int) + 16 * np.arange(viewed.shape[1])
    counts = np.bincount(bins.ravel(), minlength=16 * viewed.shape[1]).reshape(-1, 16) + 0.5
    surprise = np.log(counts.max(axis=1, keepdims=True) / counts).ravel()[bins].sum(axis=1)
    scores = np.log(1 + surprise), detector.local_energy(fit_local(viewed, rng, 0.0, most=1), viewed)
    return np.sum([score / (score.std() + 1e-6) for score in scores], axis=0)


def _thinned(rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A shuffled, bounded sample, in which a few confirmed rows are repeated until the mixtures notice them."""
    chosen = rng.permutation(len(rows.ordinary))[:_MOST_ROWS]
    confirmed = np.flatnonzero(rows.is_confirmed)
    copies = min(len(chosen) // 100, len(chosen) // (5 * len(confirmed))) if len(confirmed) else 0
    if copies < 2:
        return rows.ordinary[chosen], rows.is_confirmed[chosen]
    extra = rows.ordinary[np.repeat(confirmed, copies)]
    varies = ~rows.layout.is_binary & ~rows.layout.groups.any(axis=1)
    spread = varies * 0.02 * np.abs(extra - np.median(rows.ordinary[chosen], axis=0))
    extra = (extra + spread * rng.normal(size=extra.shape)).astype(np.float32)
    order = rng.permutation(len(chosen) + len(extra))
    is_confirmed = np.r_[rows.is_confirmed[chosen], np.ones(len(extra), bool)]
    return np.r_[rows.ordinary[chosen], extra][order], is_confirmed[order]
