"""What models of format 1 have in place of `Evidence`: whether a row leaves all that training showed."""

from typing import Annotated

import numpy as np

from oddrow.checks.evidence import no_findings
from oddrow.maths.arrays import Array, clamp, namespace, row_sum
from oddrow.maths.params import Params


class Novelty(Params, frozen=True, tag="novelty"):
    centre: Annotated[Array, "numbers"]
    scale: Annotated[Array, "numbers"]
    low: Annotated[Array, "numbers"]  # scaled; a value beyond these two ends is novel
    high: Annotated[Array, "numbers"]
    to_deviations: Annotated[Array, "numbers"]
    is_constant: Annotated[Array, "numbers"]
    never_blank: Annotated[Array, "numbers"]
    blank_above: Annotated[Array, "numbers"]  # where positive, a larger value counts as a blank
    never_unseen: Annotated[Array, "categories"]
    largest_deviation: float
    weight: float

    def raised(self, scores: Array, features: Array) -> Array:
        xp, count, parts = namespace(features), self.centre.shape[0], []
        if count:
            parts.append(self._of_numbers(features[:, :count]))
        if self.never_unseen.shape[0]:
            parts.append(xp.max(xp.astype(features[:, count:] < 0, xp.float32) * self.never_unseen, axis=1))
        return scores + self.weight * xp.astype(sum(parts[1:], parts[0]), xp.float64)

    def findings(self, features: np.ndarray) -> np.ndarray:
        """None: such a model's explainer blames what is novel."""
        return no_findings(features)

    def _of_numbers(self, numbers: Array) -> Array:
        xp = namespace(numbers)
        scaled = xp.astype(clamp((numbers - self.centre) / self.scale, self.largest_deviation), xp.float32)
        is_blank = xp.isnan(scaled) | ((xp.abs(numbers) > self.blank_above) & (self.blank_above > 0))
        scaled, blank = xp.where(is_blank, 0.0, scaled), xp.astype(is_blank, xp.float32)
        excess = xp.abs(scaled - xp.minimum(xp.maximum(scaled, self.low), self.high)) * (1 - blank)
        surprises = xp.astype(excess > 0, xp.float32) * self.is_constant + blank * self.never_blank
        return xp.max(surprises, axis=1) + xp.log(1 + row_sum(excess * self.to_deviations))
