"""Fitting the detector."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from oddrow.maths.blocks import in_blocks
from oddrow.methods.base import Fitted, Recipe, Rows
from oddrow.methods.detector import settings
from oddrow.methods.detector.blend import Blend, setting_of, vote_standardiser
from oddrow.methods.detector.columns import Columns
from oddrow.methods.detector.format_1 import MixturesParams
from oddrow.methods.detector.labelled import LABELLED_VOTES, Labelled, Pardon
from oddrow.methods.detector.members import VOTES, fit_members
from oddrow.methods.detector.params import DetectorParams


@dataclass(frozen=True, kw_only=True)
class DetectorRecipe(Recipe):
    params_type = DetectorParams
    earlier_params_types = (MixturesParams,)
    learns_from_anomalies = fits_quickly = has_fixed_scale = True

    @property
    def expects_anomalies(self) -> bool:
        return not self.assume_clean

    def fit(self, rows: Rows, rng: np.random.Generator, verbose: bool) -> Fitted:
        chosen = np.union1d(_spaced(len(rows.ordinary), settings.MOST_ROWS), np.flatnonzero(rows.is_vouched))
        ordinary = rows.ordinary.T[:, chosen].T
        columns = Columns.fit(ordinary, rows.kinds)
        reading = columns(ordinary)
        is_zero = _true_zeros(ordinary, rows.kinds.zeros, reading.bins.shape)
        is_clean = self.assume_clean or bool(rows.is_confirmed.all())
        halvings = settings.FEW_HALVINGS if rows.is_assisting else settings.HALVINGS
        members, own_members = fit_members(
            reading, columns.size, is_zero, rows.is_confirmed[chosen], is_clean, halvings, rng
        )
        some = ordinary[_spaced(len(ordinary), settings.VOTING_ROWS)]
        standardiser = vote_standardiser(in_blocks(lambda block: own_members.votes(columns(block)), some))
        odd, pardon = columns(rows.anomalies[_spaced(len(rows.anomalies), settings.VOTING_ROWS)]), None
        if rows.is_vouched.any():
            vouched = reading.softened[rows.is_vouched[chosen]]
            pardon = Pardon.fit(vouched, odd.softened, members.panels[0].view.standardiser, rng)
        blend = self.blend(is_clean, has_labels=len(rows.anomalies) > 0)
        params = DetectorParams(columns, members, standardiser, pardon, None, blend)
        if not len(rows.anomalies):
            return Fitted(params)

        others, own_params = columns(some), replace(params, members=own_members)
        votes = np.r_[params.votes(odd), own_params.votes(others)]
        labelled = Labelled.fit(np.r_[odd.softened, others.softened], votes, len(odd.softened), rng)
        return Fitted(replace(params, labelled=labelled))

    def blend(self, is_clean: bool, has_labels: bool) -> Blend:
        return Blend.learnt(setting_of(is_clean, has_labels), VOTES + LABELLED_VOTES if has_labels else VOTES)


def _spaced(count: int, most: int) -> np.ndarray:
    """Rows come in the order of a hash of their content, so even steps give a fair sample, whatever the seed."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _true_zeros(rows: np.ndarray, zeros: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The cells that were 0 before scaling, in columns with nothing below 0. Numbers lead both inputs and columns."""
    numbers, is_zero = rows[:, : len(zeros)], np.zeros(shape, bool, order="F")
    is_zero[:, : len(zeros)] = (numbers == zeros) & (numbers.min(axis=0) == zeros)
    return is_zero
