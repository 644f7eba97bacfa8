"""The detector's score: the votes of its members and of what labels taught, blended."""

from oddrow.maths.arrays import Array, namespace
from oddrow.maths.layers import Standardiser
from oddrow.methods.base import MethodParams
from oddrow.methods.detector.blend import Blend
from oddrow.methods.detector.columns import Columns, Reading
from oddrow.methods.detector.labelled import Labelled, Pardon
from oddrow.methods.detector.members import VOTES, Members
from oddrow.methods.detector.settings import TYPICAL_SCORE


class DetectorParams(MethodParams, frozen=True, tag="blend"):
    columns: Columns
    members: Members
    standardiser: Standardiser  # of the members' votes
    pardon: Pardon | None
    labelled: Labelled | None
    blend: Blend
    typical_score: float = TYPICAL_SCORE

    def score(self, rows: Array) -> Array:
        return self.blend(self.votes(self.columns(rows))) + self.typical_score

    def likeness(self, rows: Array) -> Array:
        if self.labelled is None:
            return super().likeness(rows)
        xp, votes = namespace(rows), self.votes(self.columns(rows))
        of_members = xp.concat([votes[:, : len(VOTES)], 0 * votes[:, len(VOTES) :]], axis=1)
        return self.blend(votes - of_members) - xp.maximum(self.blend(of_members), 0.0)

    def is_consistent(self) -> bool:
        return self.members.cells.holds(len(self.columns.to_bins.centre), self.columns.size)

    def votes(self, reading: Reading) -> Array:
        """In deviations; (n, votes)."""
        xp, votes = namespace(reading.bins), self.standardiser(self.members.votes(reading))
        if self.pardon is not None:
            votes = xp.minimum(votes, votes * self.pardon.share_kept(reading.softened)[:, None])
        if self.labelled is None:
            return votes
        return xp.concat([votes, self.labelled.votes(reading.softened, votes)], axis=1)
