"""Times that follow one another, as an end follows its start."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from oddrow.columns.instants import read_instants
from oddrow.columns.survey import Survey
from oddrow.columns.time import Time

_LINKED = 0.5  # the correlation of two times' ranks, from which their gap stays the same as time moves on
_FEWEST_PAIRS, _MOST_REVERSED = 20, 0.06


def with_partners(times: Sequence[Time], surveys: Mapping[str, Survey]) -> list[Time]:
    """Each time tied to the earlier one that it follows most closely, if it follows any."""
    if len(times) < 2:
        return list(times)
    seconds = {one.name: read_instants(surveys[one.name].cells, bool(one.is_day_first)).seconds for one in times}
    result = []
    for time in times:
        links = [(link, name) for name in seconds if (link := _link(seconds[time.name], seconds[name]))]
        if not links:
            result.append(time)
            continue
        (_, has_gap, has_order), since = min(links)
        result.append(replace(time, since=since, has_gap=has_gap, has_order=has_order))
    return result


def _link(later: np.ndarray, earlier: np.ndarray) -> tuple[float, bool, bool] | None:
    """The spread of the gap, and whether its size and its sign can be relied on. None if neither can."""
    has_both = ~np.isnan(later - earlier)
    later, earlier = later[has_both], earlier[has_both]
    gaps = later - earlier
    if len(gaps) < _FEWEST_PAIRS or np.sign(gaps).sum() <= 0 or not (np.ptp(later) and np.ptp(earlier)):
        return None
    ranks = [np.searchsorted(np.sort(times), times) for times in (later, earlier)]
    has_gap = np.corrcoef(*ranks)[0, 1] >= _LINKED
    # If all of one column comes before all of the other, only the passing of time may be keeping them so.
    do_overlap = np.quantile(earlier, 0.9) > np.quantile(later, 0.1)
    backward = -gaps[gaps < 0]
    # Swapped times lie as far apart as sound ones. Small negative gaps are just the end of a range.
    are_swaps = len(backward) <= _MOST_REVERSED * len(gaps) and (
        not len(backward) or np.median(backward) >= np.quantile(gaps[gaps > 0], 0.1)
    )
    has_order = are_swaps and (has_gap or do_overlap)
    spread = float(np.ptp(np.quantile(gaps, [0.1, 0.9])))
    return (spread, bool(has_gap), bool(has_order)) if has_gap or has_order else None
