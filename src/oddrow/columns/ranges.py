"""A number in words, beside the range that was expected of it."""

from collections.abc import Callable

from oddrow.columns.amounts import amount
from oddrow.columns.codec import Expected, Range, Suspect, Wording

Spell = Callable[[float, int], str]  # a value, to so many digits


def against_range(subject: str, suspect: Suspect, spell: Spell = amount, remark: str = "") -> Wording | None:
    """`subject` has '{}' where the value goes."""
    value, usual = suspect.value, suspect.usual
    if suspect.group:
        (low, high), context = suspect.expected, f" for {suspect.group}"
    elif usual[0] <= value <= usual[1]:
        (low, high), context = suspect.expected, " given the rest"
    else:
        (low, high), context = usual, ""
    if suspect.is_whole:
        low, high = round(low), round(high)
    if low <= value <= high:
        return None
    shown, *ends = _told_apart(value, low, high, spell)
    seen = shown.join(subject.rsplit("{}", 1))
    kind = ("high" if value > high else "low") + (" for its group" if suspect.group else context)
    expected = f"expected {_span(*ends)}{context}"
    text = f"{seen} ({remark}, {expected})" if remark else f"{seen} ({expected})"
    return Wording(remark or kind, text, Expected(_span(*ends), low, high))


def span_of(ends: Range, spell: Spell = amount) -> str:
    return _span(spell(ends[0], 3), spell(ends[1], 3))


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _told_apart(value: float, low: float, high: float, spell: Spell) -> tuple[str, str, str]:
    """The three as text, with the fewest digits at which the value differs from each end that it is not."""
    for digits in range(3, 16):
        shown, lower, upper = spell(value, digits), spell(low, digits), spell(high, digits)
        if (shown != lower or value == low) and (shown != upper or value == high):
            break
    return shown, lower, upper
