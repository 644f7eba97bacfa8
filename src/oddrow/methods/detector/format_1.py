"""The detector that models of format 1 hold: mixtures in several views, blended by hand. It is only ever scored."""

from typing import Annotated

from oddrow.maths import clustering, mixture
from oddrow.maths.arrays import Array, clamp, log_sum_exp, namespace, product, squared_norm
from oddrow.maths.layers import Dense, Standardiser
from oddrow.maths.params import Params
from oddrow.methods.base import MethodParams
from oddrow.methods.detector.learners import Trees


class Softener(Params, frozen=True):
    median: Annotated[Array, "inputs"]
    softness: Annotated[Array, "inputs"]


class View(Params, frozen=True):
    softener: Softener | None
    standardiser: Standardiser

    def __call__(self, rows: Array) -> Array:
        if self.softener is not None:
            rows = namespace(rows).asinh((rows - self.softener.median) * self.softener.softness)
        return self.standardiser(rows)


class Cells(Params, frozen=True, tag="cells"):
    """Axis-aligned components."""

    distances: Dense  # from [x², x] to the squared distance to each component

    def energy(self, viewed: Array) -> Array:
        xp = namespace(viewed)
        nearest = xp.min(self.distances(xp.concat([viewed * viewed, viewed], axis=1)), axis=1)
        return xp.log(1 + xp.abs(nearest))


class Prototypes(Params, frozen=True, tag="prototypes"):
    """Round components."""

    whitening: Annotated[Array | None, "inputs inputs"]
    centres: Dense
    floor: float
    rounding_floor: float

    def energy(self, viewed: Array) -> Array:
        if self.whitening is not None:
            viewed = product(viewed, self.whitening)
        nearest = clustering.nearest_distance(self.centres, viewed)
        return namespace(viewed).log(nearest + self.floor + self.rounding_floor * squared_norm(viewed))


class Subspace(Params, frozen=True):
    axes: Annotated[Array, "inputs rank"]
    outside_precision: float  # of the squared distance from the subspace


class Local(Params, frozen=True, tag="local"):
    """Full-covariance components in the leading directions, plus what those directions miss."""

    subspace: Subspace | None
    whiteners: Dense

    def energy(self, viewed: Array) -> Array:
        xp, outside = namespace(viewed), 0.0
        if self.subspace is not None:
            inside = product(viewed, self.subspace.axes)
            missed = viewed - product(inside, self.subspace.axes.mT)
            viewed, outside = inside, squared_norm(missed) * self.subspace.outside_precision
        return xp.log(1 + xp.min(mixture.distances(self.whiteners, viewed), axis=1) + outside)


class Panel(Params, frozen=True):
    view: View
    members: tuple[Cells | Prototypes | Local, ...]


class Evidence(Params, frozen=True):
    """What the learners look at: the row, and how odd each member finds it."""

    view: View
    energy_standardiser: Standardiser
    widest: float

    def __call__(self, rows: Array, energies: Array) -> Array:
        both = [self.view(rows), self.energy_standardiser(energies)]
        return clamp(namespace(rows).concat(both, axis=1), self.widest)


class Smooth(Params, frozen=True):
    """A logistic model on the inputs and on random rectified units."""

    hidden: Dense
    direct: Annotated[Array, "evidence 1"]
    output: Annotated[Array, "units 1"]

    def vote(self, inputs: Array) -> Array:
        units = namespace(inputs).maximum(self.hidden(inputs), 0.0)
        return (product(inputs, self.direct) + product(units, self.output))[:, 0]


class Labelled(Params, frozen=True):
    evidence: Evidence
    smooth: Smooth
    trees: Trees


class Blend(Params, frozen=True):
    """From votes to a few parts of the evidence."""

    layer: Dense
    lead: Annotated[Array, "parts"]  # how far each may lead the first, or `floor` if that is higher, at full weight
    floor: float
    discount: float  # on what a part has beyond its lead

    def __call__(self, votes: Array) -> Array:
        xp, parts = namespace(votes), self.layer(votes)
        excess = parts - xp.maximum(parts[:, :1], self.floor) - self.lead
        return parts - self.discount * xp.maximum(excess, 0.0)

    def is_consistent(self) -> bool:
        return self.lead.shape == self.layer.bias.shape


class MixturesParams(MethodParams, frozen=True, tag="mixtures"):
    panels: tuple[Panel, ...]
    labelled: Labelled | None
    blend: Blend

    def score(self, rows: Array) -> Array:
        return log_sum_exp(self._parts(rows))

    def likeness(self, rows: Array) -> Array:
        if self.labelled is None:
            return super().likeness(rows)
        parts = self._parts(rows)
        return parts[:, -1] - namespace(parts).max(parts[:, :-1], axis=1)

    def _parts(self, rows: Array) -> Array:
        """The evidence of being odd, and last, if there were labels, of being like them; (n, parts)."""
        xp, votes = namespace(rows), []
        for panel in self.panels:
            viewed = panel.view(rows)
            votes += [member.energy(viewed)[:, None] for member in panel.members]
        if self.labelled is not None:
            inputs = self.labelled.evidence(rows, xp.concat(votes, axis=1))
            votes += [learner.vote(inputs)[:, None] for learner in (self.labelled.smooth, self.labelled.trees)]
        return self.blend(xp.concat(votes, axis=1))
