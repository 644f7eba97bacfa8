"""Fitting the detector: which members it has, on which rows, and how their votes are blended."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, get_args

import numpy as np

from oddrow.maths.blocks import in_blocks
from oddrow.maths.layers import Dense
from oddrow.maths.params import single_precision
from oddrow.methods.base import Fitted, Recipe, Rows
from oddrow.methods.detector.labelled import fit_labelled
from oddrow.methods.detector.members import COARSE, Cells, Grain, Local, Member, Prototypes
from oddrow.methods.detector.params import Blend, DetectorParams, Panel, energies
from oddrow.methods.detector.trimming import plain_rows
from oddrow.methods.detector.views import ViewKind, fit_view
from oddrow.threads import in_parallel

_MOST_ROWS = 20_000
_ROWS_AGAINST_LABELS = 4000
_SHARPNESS = 6.0  # of the soft maximum over the groups of members
_CORE_LEAD = 2.4  # past this lead over the fine members they count for less, being tight
_CORE_START = 0.7  # on a typical row, the cores count a little more than the fine members
_TYPICAL_SCORE = 20.0  # the origin is arbitrary; this keeps the plainest rows well above zero
_UNBOUNDED = 1e6
# Beside the labels' vote, in deviations. Mild oddness counts for little; plain oddness must win by itself.
_ODDNESS_SLOPES, _ODDNESS_OFFSETS = (0.3, 1.2), (-0.4, -3.7)


class PanelPlan(NamedTuple):
    view: ViewKind
    members: tuple[type[Member], ...]


_CORE = PanelPlan("soft", (Cells, Prototypes))


@dataclass(frozen=True, kw_only=True)
class DetectorRecipe(Recipe):
    params_type = DetectorParams
    learns_from_anomalies = fits_quickly = has_fixed_scale = True

    # The ablation in benchmarks/ overrides these.
    fine_panels: ClassVar[tuple[PanelPlan, ...]] = (
        PanelPlan("standard", (Local,)),
        PanelPlan("range", (Cells, Local)),
        PanelPlan("soft", (Local, Prototypes)),
    )
    grain: ClassVar[Grain] = Grain()
    trimmed_shares: ClassVar[tuple[float, ...]] = (0.3, 0.45, 0.6)  # of unlabelled rows, left out of each core
    vote_weights: ClassVar[tuple[float, float]] = (3.0, 1.0)  # of the smooth model and the trees

    @property
    def expects_anomalies(self) -> bool:
        return not self.assume_clean

    def fit(self, rows: Rows, rng: np.random.Generator, verbose: bool) -> Fitted:
        is_flag = rows.kinds.is_flag
        ordinary, is_confirmed = _thinned(rows, rng)
        panels = self._fit_panels(ordinary, is_confirmed, is_flag, rng)
        against = ordinary[:_ROWS_AGAINST_LABELS]
        votes = in_blocks(partial(energies, panels), against)
        is_fine = np.arange(votes.shape[1]) < sum(len(plan.members) for plan in self.fine_panels)
        groups = np.array([members / members.sum() for members in (is_fine, ~is_fine) if members.any()]).T
        leads = np.array([0, _CORE_LEAD][: groups.shape[1]])
        if not len(rows.anomalies):
            blend = _centred(votes, _SHARPNESS * groups, _CORE_START * (leads > 0), _SHARPNESS * leads)
            return Fitted(DetectorParams(panels, None, blend))
        anomalies = rng.permutation(rows.anomalies)[:_ROWS_AGAINST_LABELS]
        all_votes = np.r_[votes, in_blocks(partial(energies, panels), anomalies)]
        # Among rows that hold anomalies too, being odd says little about being labelled.
        trust = 1.0 if is_fine.all() else 0.4
        labelled = fit_labelled(np.r_[against, anomalies], all_votes, len(against), is_flag, trust, rng)
        votes = np.hstack([votes, *labelled.votes(against, votes)])
        return Fitted(DetectorParams(panels, labelled, self._blend(votes, groups, leads)))

    def _fit_panels(
        self, rows: np.ndarray, is_confirmed: np.ndarray, is_flag: np.ndarray, rng: np.random.Generator
    ) -> tuple[Panel, ...]:
        """The fine panels, then the cores if some rows may be anomalies."""
        tasks: list[tuple[PanelPlan, Grain, np.ndarray | slice]] = []
        tasks += [(plan, self.grain, slice(None)) for plan in self.fine_panels]
        if self.trimmed_shares and self.expects_anomalies and not is_confirmed.all():
            # The fine members would learn a crowd of anomalies as normal; the cores never see it.
            masks = plain_rows(rows, is_flag, self.trimmed_shares, rng)
            tasks += [(_CORE, COARSE, is_confirmed | is_plain) for is_plain in masks]
        seeds = rng.spawn(len(tasks))

        def fit_one(at: int) -> Panel:
            plan, grain, chosen = tasks[at]
            return _fit_panel(plan, grain, rows[chosen], is_flag, seeds[at])

        return tuple(in_parallel(fit_one, range(len(tasks))))

    def _blend(self, votes: np.ndarray, groups: np.ndarray, leads: np.ndarray) -> Blend:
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


def _centred(votes: np.ndarray, weight: np.ndarray, offsets: np.ndarray | float, leads: np.ndarray) -> Blend:
    bias = _TYPICAL_SCORE + offsets - np.median(votes @ weight, axis=0)
    # The lead counts from the fine members' usual top, as a flood of equal rows scores lowest of all with them.
    floor = np.quantile(votes @ weight[:, 0] + bias[0], 0.95)
    return single_precision(Blend(Dense(weight, bias), leads, float(floor)))


def _fit_panel(plan: PanelPlan, grain: Grain, rows: np.ndarray, is_flag: np.ndarray, rng: np.random.Generator) -> Panel:
    view = fit_view(plan.view, rows, is_flag)
    viewed = view(rows)
    members = {kind: kind.fit(viewed, rng, grain) for kind in plan.members}
    return Panel(view, tuple(members[kind] for kind in get_args(Member) if kind in members))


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
