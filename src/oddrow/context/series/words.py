"""The measures of sensor readings in words."""

import numpy as np

from oddrow.columns.amounts import amount, length_of_time
from oddrow.columns.codec import Expected
from oddrow.context.habits import Remark
from oddrow.context.series.norms import LIMITS, VIEWS, MachineNorms, Rows
from oddrow.context.series.windows import SeriesWindows, Track

_DEVIATIONS = 2.5  # on each side of a usual range
_DIGITS = range(3, 8)


def ranges(norms: MachineNorms, rows: Rows, at: int, columns: np.ndarray) -> np.ndarray:
    """For a view or a limit, and one column of each row: the value and the ends of its usual range, (3, rows)."""
    each = np.arange(len(columns))
    tracks = rows.tracks[:, each, columns].astype(float)
    if at >= len(VIEWS):
        jump, zeros = norms.largest_jumps[columns], np.zeros(len(columns))
        before = tracks[Track.LEVEL] - tracks[Track.STEP]
        return np.array(
            {
                "jump": [tracks[Track.LEVEL], before - jump, before + jump],
                "noise": [tracks[Track.NOISE], zeros, norms.loudest[columns]],
                "stuck": [tracks[Track.UNCHANGED] + 1, tracks[Track.LEVEL], norms.longest_unchanged[columns] + 1],
                "gap": [rows.gaps, zeros, zeros + norms.longest_gap],
            }[LIMITS[at - len(VIEWS)]]
        )
    view = VIEWS[at]
    ends = norms.centres[at, columns] + np.array([[-_DEVIATIONS], [_DEVIATIONS]]) * norms.spreads[at, columns]
    if view.is_size:
        return np.r_[[tracks[view.track]], np.maximum(np.exp(ends) - norms.quiet[columns], 0)]
    base = norms.rhythms[view.track](rows.times)[each, columns] if view.less is None else tracks[view.less]
    return np.r_[[tracks[view.track]], base + ends]


def remark(windows: SeriesWindows, at: int, column: int, value: float, low: float, high: float) -> Remark:
    kind = VIEWS[at].kind if at < len(VIEWS) else LIMITS[at - len(VIEWS)]
    measured = f"{value:.7g}"
    if kind == "gap":
        usual = length_of_time(windows.step_seconds)
        return Remark(
            "a gap",
            f"no reading for {length_of_time(value)} (usually one every {usual})",
            "",
            measured,
            Expected(f"one every {usual}", low, high),
        )
    name = windows.numbers[column]
    if kind == "stuck":
        text = f"{name} stuck at {amount(low, 5)} for {value:,.0f} readings (usually {high:,.0f} at most)"
        return Remark(f"{name} stuck", text, name, measured, Expected(f"{high:,.0f} equal readings at most", high=high))
    # Enough digits to tell the three apart, as in a temperature of 90.61 to 90.74.
    digits = next((n for n in _DIGITS if len({amount(number, n) for number in (value, low, high)}) == 3), _DIGITS[0])
    shown, usual = amount(value, digits), f"{amount(low, digits)} to {amount(high, digits)}"
    if low <= value <= high:
        return Remark(
            "out of step", f"{name} is out of step with the other columns", name, measured, Expected("in step")
        )
    expected = Expected(usual, low, high)
    is_high = value > high
    if kind == "noise":
        word = "noisy" if is_high else "quiet"
        return Remark(
            f"{name} {word}", f"{name} is {word}: it moves by {shown} (usually {usual})", name, measured, expected
        )
    way = "up" if is_high else "down"
    start = {
        "level": f"{name} {shown}",
        "jump": f"{name} jumped {way} to {shown}",
        "shift": f"{name} shifted {way} to {shown}",
        "drift": f"{name} drifted {way} to {shown}",
    }[kind]
    return Remark(f"{name} {'high' if is_high else 'low'}", f"{start} (expected {usual})", name, measured, expected)
