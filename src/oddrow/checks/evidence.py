"""All checks of single cells, as one number for each row and one for each feature."""

from typing import Self

import numpy as np

from oddrow.checks.far import FarValues
from oddrow.checks.groups import GroupValues, Pair
from oddrow.checks.rare import RareValues
from oddrow.checks.strength import Known, Lift
from oddrow.columns.schema import Schema
from oddrow.maths.arrays import Array, namespace
from oddrow.maths.params import Params
from oddrow.maths.spacing import stride

_MOST_ROWS = 20_000  # for the tails of numbers; rare values are counted over all rows


def no_findings(features: np.ndarray) -> np.ndarray:
    """A record for each cell.

    Where a number is odd only for its group, `key` is the slot of the group's category, and `expected` its range.
    """
    findings = np.zeros(features.shape, [("strength", np.float32), ("key", np.int32), ("expected", float, 2)])
    findings["key"] = -1
    return findings


class Evidence(Params, frozen=True, tag="cells"):
    rare: RareValues
    far: FarValues | None
    groups: GroupValues | None
    lift: Lift  # in the units of the method's score, so it is set after the method's fit

    def raised(self, scores: Array, features: Array) -> Array:
        return self.lift(scores, self.strongest(features))

    def strongest(self, features: Array) -> Array:
        """Each row counts by its strongest cell, as many mild ones are the method's business."""
        xp, strongest = namespace(features), self.rare.strongest(features)
        if self.far is not None:
            strongest = xp.maximum(strongest, self.far.strongest(features[:, : self.rare.blank.shape[0]]))
        if self.groups is not None:
            strongest = xp.maximum(strongest, self.groups.strongest(features))
        return strongest

    def findings(self, features: np.ndarray) -> np.ndarray:
        findings, strengths, count = no_findings(features), self.rare.strengths(features), len(self.rare.blank)
        if self.far is not None:
            rows = np.flatnonzero(self.far.strongest(features[:, :count]))
            strengths[rows, :count] = np.maximum(strengths[rows, :count], self.far.strengths(features[rows, :count]))
        if self.groups is not None:
            slots, in_group = self.groups.numbers, self.groups.strengths(features)
            # What is wrong for the whole column needs no group to say so.
            is_for_group = (in_group > strengths[:, slots]) & (strengths[:, slots] < 1)
            findings["key"][:, slots] = np.where(is_for_group, self.groups.keys, -1)
            findings["expected"][:, slots] = self.groups.expected(features)
            strengths[:, slots] = np.maximum(strengths[:, slots], in_group)
            for key in np.unique(self.groups.keys):
                # Where several numbers are wrong for one group, it is likelier that the group is.
                own = in_group[:, self.groups.keys == key] * is_for_group[:, self.groups.keys == key]
                strengths[:, key] = np.maximum(strengths[:, key], own.sum(axis=1) * ((own > 0).sum(axis=1) > 1))
        findings["strength"] = strengths
        return findings

    @classmethod
    def fit(cls, schema: Schema, known: Known, pairs: list[Pair]) -> Self:
        is_kept = known.is_vouched.copy()
        is_kept[:: stride(len(is_kept), _MOST_ROWS)] = True
        some = known._replace(features=known.features[is_kept], is_vouched=known.is_vouched[is_kept])
        return cls(
            RareValues.fit(schema, known),
            FarValues.fit(schema, some) if schema.number_count else None,
            GroupValues.fit(schema, some, pairs) if pairs else None,
            Lift(),
        )
