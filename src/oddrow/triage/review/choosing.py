"""Which cases to judge next: odd ones that stand for many others, and are unlike those that have a verdict."""

from dataclasses import dataclass

import numpy as np

from oddrow.maths.fingerprints import fingerprints
from oddrow.triage.likeness import directions, points_of
from oddrow.triage.review.docket import Docket

# Worth is a logarithm. The weights were chosen on the tuning tables, where half of each does a little worse.
_ODDEST, _PEAKS = 1000, 1000  # to choose from: rows, and the first row of as many incidents
_HEAD_START = 4  # ranks; the first few scores are not much better than each other
_ALIKE, _SAME_KIND = 4, 8  # powers of the cosine between two rows' directions
_ODD_SHARE, _FEWEST_ODD = 0.1, 20  # of a table's rows, among which a case's kin are counted
_LIKE_NORMAL = 2.0  # what a case loses for each like one that is marked normal
_LIKE_ANOMALY = 0.5  # and for each anomaly: less, as a kind is learnt from several of its rows
_LIKE_OFFERED = 2.0  # and for each that goes before it in the list


@dataclass(frozen=True)
class Candidates:
    """Each is a row of the docket. With a time it stands for its incident."""

    rows: np.ndarray
    worth: np.ndarray
    likeness: np.ndarray  # of each to each, from 0 to 1

    @classmethod
    def of(cls, docket: Docket) -> Candidates:
        model, by_score = docket.model, np.argsort(-docket.scores, kind="stable")
        peaks = docket.peaks[:_PEAKS]
        if model.timeline is None:
            rows = by_score[(np.arange(len(by_score)) < _ODDEST) | np.isin(by_score, peaks)]
            _, distinct = np.unique(fingerprints(docket.features[rows]), return_index=True)
            rows = rows[np.sort(distinct)]
        else:
            rows = peaks
        centre = points_of(model, docket.background.features).mean(axis=0)
        ways = directions(points_of(model, docket.features[rows]), centre)
        cosines = np.maximum(ways @ ways.T, 0)
        worth = -np.log(np.arange(len(rows)) + _HEAD_START)
        if model.timeline is None:  # an incident's rank has counted its rows already
            odd = max(int(_ODD_SHARE * docket.drift.rows), _FEWEST_ODD)
            worth += np.log1p((cosines[:, :odd] ** _SAME_KIND).sum(axis=1))
        return cls(rows, worth, cosines**_ALIKE)

    def best(self, is_judged: np.ndarray, is_anomaly: np.ndarray, passes: np.ndarray, count: int) -> list[int]:
        """Rows of the docket, the best first. The masks are over all of its rows."""
        is_judged, is_anomaly = is_judged[self.rows], is_anomaly[self.rows]
        losses = np.where(is_anomaly, _LIKE_ANOMALY, _LIKE_NORMAL)[is_judged]
        is_offered = passes[self.rows] & ~is_judged
        worth = np.where(is_offered, self.worth - losses @ self.likeness[is_judged], -np.inf)
        chosen = []
        for _ in range(min(count, int(is_offered.sum()))):
            chosen.append(best := int(worth.argmax()))
            worth -= _LIKE_OFFERED * self.likeness[best]
            worth[best] = -np.inf
        return self.rows[chosen].tolist()
