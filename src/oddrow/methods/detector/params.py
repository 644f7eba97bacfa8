"""The detector's score: mixture energies in several views of a row, and the pull of labelled anomalies."""

from collections.abc import Sequence
from typing import Annotated

from oddrow.maths.arrays import Array, log_sum_exp, namespace
from oddrow.maths.layers import Dense
from oddrow.maths.params import Params
from oddrow.methods.base import MethodParams
from oddrow.methods.detector.labelled import Labelled
from oddrow.methods.detector.members import Member
from oddrow.methods.detector.views import View


class Panel(Params, frozen=True):
    """The members that share one view."""

    view: View
    members: tuple[Member, ...]


class Blend(Params, frozen=True):
    """From votes to a few parts of the evidence. The first part is the fine members' oddness."""

    layer: Dense
    lead: Annotated[Array, "parts"]  # how far each may lead the first, or `floor` if that is higher, at full weight
    floor: float
    discount: float = 0.93  # on what a part has beyond its lead

    def __call__(self, votes: Array) -> Array:
        xp, parts = namespace(votes), self.layer(votes)
        excess = parts - xp.maximum(parts[:, :1], self.floor) - self.lead
        return parts - self.discount * xp.maximum(excess, 0.0)

    def is_consistent(self) -> bool:
        return self.lead.shape == self.layer.bias.shape


def energies(panels: Sequence[Panel], rows: Array) -> Array:
    """One column for each member; (n, members)."""
    columns = []
    for panel in panels:
        viewed = panel.view(rows)
        columns += [member.energy(viewed)[:, None] for member in panel.members]
    return namespace(rows).concat(columns, axis=1)


class DetectorParams(MethodParams, frozen=True):
    panels: tuple[Panel, ...]
    labelled: Labelled | None
    blend: Blend

    def parts(self, rows: Array) -> Array:
        """The evidence of being odd, and last, if there were labels, of being like them; (n, parts)."""
        members = energies(self.panels, rows)
        likeness = [] if self.labelled is None else self.labelled.votes(rows, members)
        return self.blend(namespace(rows).concat([members, *likeness], axis=1))

    def score(self, rows: Array) -> Array:
        """A soft maximum: either kind of evidence is enough, so labels cannot talk an odd row back to normal."""
        return log_sum_exp(self.parts(rows))

    def likeness(self, rows: Array) -> Array:
        if self.labelled is None:
            return super().likeness(rows)
        parts = self.parts(rows)
        return parts[:, -1] - namespace(parts).max(parts[:, :-1], axis=1)
