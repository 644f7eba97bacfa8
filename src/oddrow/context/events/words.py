"""A log's measures in words."""

from collections.abc import Callable
from typing import NamedTuple

from oddrow.columns.amounts import amount, length_of_time
from oddrow.columns.codec import Expected
from oddrow.context.events.windows import EventWindows, Measure
from oddrow.context.habits import Remark
from oddrow.errors import quoted
from oddrow.tables.cells import shown_as_written


class Facts(NamedTuple):
    """About one line of evidence at one row."""

    cell: Callable[[str], object]
    value: float
    usual: float  # the highest; for a first use, the periods in which the actor used the value
    rows: float  # in the same window
    pause: float
    number: str  # the column with the oddest amount


def remark(windows: EventWindows, line: Measure, facts: Facts, is_named: bool) -> Remark:
    """With `is_named`, an earlier remark has named the same entities."""
    span, keyed = length_of_time(windows.spans[line.span]), windows.keyed
    most = max(facts.usual, 1)
    count, at_most = _count(facts.value), f"{_count(most)} at most"
    usually, counts = f"(usually {at_most})", (count.replace(",", ""), Expected(at_most, 0, most))
    # The actor goes without saying, but another entity or value must be named.
    others = [keyed[at] for at in line.who if at not in windows.actor]
    named = " and ".join(
        f"{windows.nouns.get(name, '').removesuffix('s') or name} {quoted(shown_as_written(facts.cell(name)))}"
        for name in others
    )
    with_whom = f" with {named}" if named and not is_named else ""
    column = others[0] if others else keyed[0] if keyed else ""
    if line.kind == "rate":
        senders = " in all" if others and not set(windows.actor) <= set(line.who) else ""
        return Remark("many rows", f"{count} rows{senders}{with_whom} in {span} {usually}", column, *counts)
    if line.kind == "fan-out":
        values = _values(windows, line.what)
        return Remark(
            f"many {values}",
            f"{count} {values}{with_whom} in {span} {usually}",
            keyed[line.what],
            *counts,
        )
    if line.kind == "failures" and windows.failure:
        share, word = facts.value / max(facts.rows, 1), windows.failure.word
        return Remark(
            word, f"{share:.0%} of {_count(facts.rows)} rows{with_whom} {word}", windows.failure.column, *counts
        )
    if line.kind == "regularity":
        beat = f"every {length_of_time(facts.pause, 2)}"
        return Remark("a steady beat", f"a steady beat{with_whom}, {beat}", column, beat, Expected("uneven gaps"))
    if line.kind == "first use":
        text, value = f"{'rare' if facts.usual else 'first'} use of {named}", shown_as_written(facts.cell(column))
        return Remark(f"new {column}", text, column, value, Expected("a value that it has used before"))
    whose = f" for this {windows.by[0]}" if windows.by else ""
    text = f"{facts.number} {amount(facts.value)} (usually under {amount(facts.usual, 2)}{whose})"
    expected = Expected(f"under {amount(facts.usual, 2)}", high=facts.usual)
    return Remark(f"{facts.number} high", text, facts.number, shown_as_written(facts.cell(facts.number)), expected)


def title(windows: EventWindows, line: Measure, number: str) -> str:
    """For the axis of a chart."""
    span = length_of_time(windows.spans[line.span])
    if line.kind == "fan-out":
        return f"{_values(windows, line.what)} in {span}"
    return {"rate": f"rows in {span}", "failures": f"failures in {span}", "amount": number}.get(line.kind, line.kind)


def _values(windows: EventWindows, column: int) -> str:
    name = windows.keyed[column]
    return windows.nouns.get(name, f"values of {name}")


def _count(value: float) -> str:
    """Two digits, as a fading window gives no exact count."""
    return f"{round(float(f'{value:.2g}')):,}"
