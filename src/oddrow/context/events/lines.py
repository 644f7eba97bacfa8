"""The lines of evidence in a log, the signals that they make, and whom those are about."""

import numpy as np

from oddrow.context.events.windows import LONG, EventWindows, Measure

WORTH_TELLING = 3.0  # a signal
SAME_STORY = 0.75  # of the strongest signal, or line, from which another is as good a part of the story


def lines_of(windows: EventWindows) -> list[Measure]:
    """The lines of evidence: the measures that have a usual peak, then first uses, and the amount."""
    actor = windows.actor
    uses = [Measure("first use", (*actor, what), LONG, what) for what in range(len(actor), len(windows.keyed))]
    amounts = [Measure("amount", actor, LONG)] if windows.numbers else []
    return [*windows.measures[:-1], *uses, *amounts]


def signals_of(windows: EventWindows) -> dict[tuple[str, tuple[int, ...]], list[int]]:
    """A signal is the strongest of the lines of one kind for one entity.

    A partner's rate is often all one pair's, and must not count twice. First uses are all one signal too.
    """
    groups: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for place, line in enumerate(lines_of(windows)):
        is_of_pair = line.kind == "first use" or (line.kind == "rate" and line.who == (1,))
        groups.setdefault((line.kind, windows.pair if is_of_pair else line.who), []).append(place)
    return groups


def leads_of(windows: EventWindows, signals: np.ndarray) -> dict[tuple[str, tuple[int, ...]], np.ndarray]:
    """For each signal, the rows where it is strong, and about the strongest."""
    bar = np.maximum(SAME_STORY * signals.max(axis=1), WORTH_TELLING)
    return dict(zip(signals_of(windows), bar <= signals.T, strict=True))


def spreads(windows: EventWindows, leads: dict[tuple[str, tuple[int, ...]], np.ndarray]) -> np.ndarray:
    """Whether the actor turns to many, as a scanner does."""
    none = np.zeros_like(leads["rate", windows.actor])
    return leads.get(("fan-out", windows.actor), none) | leads.get(("failures", windows.actor), none)


def strongest(windows: EventWindows, lines: np.ndarray) -> np.ndarray:
    return np.array([lines[places].max(axis=0) for places in signals_of(windows).values()], np.float32).T


def subjects_of(windows: EventWindows, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pair, unless its actor spreads over many, or many actors turn to one other entity."""
    is_subject, leads = np.zeros((len(signals), len(windows.by)), bool), leads_of(windows, signals)
    is_subject[:, :1] = True
    if len(windows.by) < 2:
        return is_subject, np.ones(len(signals), bool)
    is_spread = spreads(windows, leads)
    is_of_other = np.any([lead for (kind, who), lead in leads.items() if 1 in who and kind != "first use"], axis=0)
    is_subject[:, 1] = ~is_spread & (is_of_other | ~leads["rate", windows.actor])
    for other in range(1, len(windows.by)):
        is_subject[~is_spread & leads["fan-out", (other,)]] = np.arange(len(windows.by)) == other
    return is_subject, is_spread | is_of_other
