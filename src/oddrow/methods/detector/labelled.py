"""What the user's labels teach: likeness to the known anomalies, and a pardon for rows like the confirmed ones."""

from typing import Annotated, Self

import numpy as np

from oddrow.maths import clustering
from oddrow.maths.arrays import Array, clamp, namespace, product, squared_norm
from oddrow.maths.blocks import in_blocks
from oddrow.maths.layers import Dense, Standardiser
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector import settings
from oddrow.methods.detector.blend import vote_standardiser
from oddrow.methods.detector.learners import Trees, fit_linear

LABELLED_VOTES = ("like the labelled, by a line", "like the labelled, by trees", "odds by the trees")


class Lesson(Params, frozen=True):
    """What the learners look at: the row, and how odd each member finds it."""

    standardiser: Standardiser
    widest: float = settings.WIDEST_INPUT

    def __call__(self, softened: Array, votes: Array) -> Array:
        return clamp(namespace(votes).concat([self.standardiser(softened), votes], axis=1), self.widest)


class Learners(Params, frozen=True):
    slopes: Annotated[Array, "lesson 1"]
    trees: Trees

    def __call__(self, inputs: Array) -> Array:
        return namespace(inputs).concat([product(inputs, self.slopes), self.trees.vote(inputs)[:, None]], axis=1)


class Labelled(Params, frozen=True):
    lesson: Lesson
    learners: Learners
    standardiser: Standardiser
    long_odds: float = settings.LONG_ODDS

    def votes(self, softened: Array, votes: Array) -> Array:
        """Each learner's, on the scale of the other votes; then the trees' log odds, which say how sure they are."""
        outputs = self.learners(self.lesson(softened, votes))
        return namespace(votes).concat([self.standardiser(outputs), outputs[:, 1:] - self.long_odds], axis=1)

    @classmethod
    def fit(cls, softened: np.ndarray, votes: np.ndarray, anomalies: int, rng: np.random.Generator) -> Self:
        """The first `anomalies` rows are the labelled ones."""
        deviation, width, voters = softened.std(axis=0), softened.shape[1], votes.shape[1]
        varies = deviation > settings.TINY
        lesson = single_precision(Lesson(Standardiser(softened.mean(axis=0), 1 / np.where(varies, deviation, 1))))
        odd, others = np.split(lesson(softened, votes), [anomalies])
        slopes = fit_linear(
            odd, others, np.r_[np.full(width, 1 / np.sqrt(width)), np.full(voters, settings.VOTE_SCALE)]
        )
        on_votes = np.full(voters, settings.CUTS_ON_VOTES / voters)
        odds = np.r_[(1 - settings.CUTS_ON_VOTES) * varies / max(varies.sum(), 1), on_votes]
        learners = single_precision(Learners(slopes[:, None], Trees.fit(odd, others, odds / odds.sum(), rng)))
        return cls(lesson, learners, vote_standardiser(in_blocks(learners, others)))


class Pardon(Params, frozen=True):
    """Counts and centres hardly move for a few confirmed rows, so rows like those are let off in so many words."""

    standardiser: Standardiser
    confirmed: Dense
    anomalies: Dense | None
    within: float = settings.PARDON_WITHIN

    def share_kept(self, softened: Array) -> Array:
        """Of a row's oddness: 0 at a confirmed row, and 1 unless it is much nearer to one than to the centre.

        It must be as much nearer to one than to any labelled anomaly, or a verdict would let off the attack beside it.
        """
        xp, scaled = namespace(softened), self.standardiser(softened)
        rival = squared_norm(scaled) + 1
        if self.anomalies is not None:
            rival = xp.minimum(rival, clustering.nearest_distance(self.anomalies, scaled) + settings.TINY)
        return xp.minimum(clustering.nearest_distance(self.confirmed, scaled) / (self.within * rival), 1.0)

    @classmethod
    def fit(
        cls, confirmed: np.ndarray, anomalies: np.ndarray, standardiser: Standardiser, rng: np.random.Generator
    ) -> Self:
        """The rows are softened, and `standardiser` puts the mean row 1 from the centre."""

        def centres_of(rows: np.ndarray) -> Dense:
            centres, _ = clustering.k_means(standardiser(rows), settings.PARDONS, rng, settings.ROUNDS)
            noise = settings.BLUR * settings.CORE_RIDGE / centres.shape[1]
            return clustering.centres_layer(clustering.blurred(centres, noise, rng))

        return single_precision(
            cls(standardiser, centres_of(confirmed), centres_of(anomalies) if len(anomalies) else None)
        )
