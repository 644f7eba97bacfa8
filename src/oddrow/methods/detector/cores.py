"""Clouds of the plainest rows only. Fine clouds learn a crowd of anomalies as normal; a core never sees it."""

import numpy as np

from oddrow.methods.detector import settings
from oddrow.methods.detector.clouds import Clouds, Nearest
from oddrow.methods.detector.settings import CORE_RIDGE, DIRECTIONS, FEW_HALVINGS, RANK, RIDGE
from oddrow.methods.detector.views import INSIDE, OUTSIDE


def fit_cores(
    views: list[np.ndarray], is_confirmed: np.ndarray, least: int, rng: np.random.Generator
) -> list[list[Clouds]]:
    """For the places in each view, one core for each of `CORE_SHARES`.

    All views choose the rows together: first by measures too stiff to bend around a crowd, then by the core before.
    """
    cores: list[list[Clouds]] = [[] for _ in views]
    distances = []
    for places in views:
        crowds = Clouds.fit(places, FEW_HALVINGS, RIDGE, rng, least).narrowed().by_size()
        distances += [places[:, INSIDE] + places[:, OUTSIDE] + settings.NEAR_CENTRE, _from(crowds, places, DIRECTIONS)]
    for share in settings.CORE_SHARES:
        is_plain, distances = is_confirmed | _nearest_rows(distances, share), []
        for places, own_cores in zip(views, cores, strict=True):
            own_cores.append(Clouds.fit(places[is_plain], FEW_HALVINGS, RIDGE, rng, least))
            whole = Clouds.fit(places[is_plain], 0, CORE_RIDGE, rng)
            distances += [_from(whole, places, RANK), _from(own_cores[-1], places, DIRECTIONS)]
    return cores


def _from(clouds: Clouds, places: np.ndarray, directions: int) -> np.ndarray:
    return Nearest.of([clouds], directions)(places)[0][:, 0]


def _nearest_rows(distances: list[np.ndarray], share: float) -> np.ndarray:
    """Each measure has an equal say."""
    oddness = np.sum([one / (one.std() + settings.TINY) for one in np.log(distances)], axis=0)
    return oddness <= np.quantile(oddness, share)
