"""What became of every line of a source: it is a row, or it is set aside with its number and why."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum

from oddrow.errors import InputError, OddrowError, counted, option, warn

_MOST_RUNS = 100  # of line numbers, that are kept for each kind; bad lines are all reported, as they come
_RUNS_IN_CLOSING = 5


class Aside(Enum):
    """Why a line is no row, as one line and as many."""

    HEADER = "header line", "header lines"
    CONTINUATION = "further line of a quoted cell", "further lines of quoted cells"
    BLANK = "blank line", "blank lines"
    BAD = "bad line", "bad lines"
    TITLE = "title line", "title lines"
    COMMENT = "comment line", "comment lines"
    LIKE_A_COMMENT = "line that looks like a comment", "lines that look like comments"  # in a format that has none
    UNITS = "row of units", "rows of units"
    REPEATED_HEADER = "repeated header line", "repeated header lines"
    TOTALS = "row of totals", "rows of totals"
    EMPTY_END = "empty final row", "empty final rows"


_PLACED_IN_CLOSING = Aside.BLANK, Aside.COMMENT
# No data is lost with the others, and a bad line has had a note of its own.
_WITHOUT_NOTE = Aside.BAD, Aside.HEADER, Aside.CONTINUATION, *_PLACED_IN_CLOSING


@dataclass
class Account:
    """Of one reading. `lines` is counted from the bytes, apart from the parser, so that `close` can check it."""

    source: str
    unit: str = "line"
    forgives: bool = False  # a bad line is reported, and the reading goes on
    is_watched: bool = False  # it is live, and being scored, so no line may end it
    is_quiet: bool = False  # an earlier reading has said it all
    lines: int = 0
    rows: int = 0
    counts: Counter[Aside] = field(default_factory=Counter)
    runs: dict[Aside, list[range]] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)

    @classmethod
    def quiet(cls, source: str) -> Account:
        """For a look ahead, which leaves every complaint to the reading proper."""
        return cls(source, forgives=True, is_watched=True, is_quiet=True)

    def set_aside(self, why: Aside, first: int, count: int = 1) -> None:
        if not count:
            return
        self.counts[why] += count
        runs = self.runs.setdefault(why, [])
        if runs and runs[-1].stop == first:
            runs[-1] = range(runs[-1].start, first + count)
        elif len(runs) < _MOST_RUNS:
            runs.append(range(first, first + count))

    def bad(self, line: int, fault: str, count: int = 1, remedy: str = "") -> None:
        """`count` is for a record of several lines. `remedy` is for a fault that an option may mend."""
        if not self.forgives:
            remedy = remedy or f"mend it or pass {option('skip_bad_lines=True', '--skip-bad-lines')}"
            raise InputError(f"{self.source}, {self.unit} {line:,}: {fault}; {remedy}")
        self.set_aside(Aside.BAD, line, count)
        self.remark(line, f"{fault}; skipped" + (f" ({remedy})" if remedy else ""))

    def undecodable(self, line: int, count: int = 1) -> None:
        example = option("encoding='cp1252'", "--encoding cp1252")
        self.bad(line, "it is not valid text", count, f"name its encoding, as in {example}")

    def reject(self, line: int, fault: str) -> None:
        """For a line that was read as a row, and then could not be used."""
        self.rows -= 1
        self.bad(line, fault.removeprefix(f"{self.source}, {self.unit} {line:,}: ").removeprefix(f"{self.source}: "))

    def remark(self, line: int, text: str) -> None:
        self._say(f"{self.source}, {self.unit} {line:,}: {text}")

    def note(self, text: str) -> None:
        """Once, however often it holds."""
        if text not in self.notes:
            self.notes.add(text)
            self._say(f"{self.source}: {text}")

    def close(self) -> None:
        if lost := self.lines - self.rows - self.counts.total():
            raise OddrowError(f"{self.source}: the count of lines is off by {lost:,}; this is a fault in Oddrow")
        for why, count in self.counts.items():
            if why not in _WITHOUT_NOTE:
                self.note(f"skipped {counted(count, *why.value)} ({self.places(why)})")

    def places(self, why: Aside, most: int = _MOST_RUNS) -> str:
        runs, count = self.runs[why][:most], self.counts[why]
        shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        more = count - sum(map(len, runs))
        return f"{self.unit if count == 1 else self.unit + 's'} {shown}" + (f" and {more:,} more" if more else "")

    def _say(self, message: str) -> None:
        if not self.is_quiet:
            warn(message)


def describe_lines(accounts: Collection[Account]) -> str:
    """Empty if every line is a row or a header."""
    counts = sum((account.counts for account in accounts), Counter())
    if counts.keys() <= {Aside.HEADER}:
        return ""

    def part(why: Aside) -> str:
        text = counted(counts[why], *why.value)
        if why not in _PLACED_IN_CLOSING:
            return text
        having = [account for account in accounts if why in account.counts]
        places = [one.places(why, _RUNS_IN_CLOSING) for one in having]
        if len(accounts) > 1:
            places = [f"{one.source}, {place}" for one, place in zip(having, places, strict=True)]
        if len(places) > _RUNS_IN_CLOSING:
            places[_RUNS_IN_CLOSING:] = ["..."]
        return f"{text} ({'; '.join(places)})"

    lines, rows = sum(account.lines for account in accounts), sum(account.rows for account in accounts)
    parts = [counted(rows, "row"), *(part(why) for why in Aside if why in counts)]
    return f"Read {counted(lines, 'line')}: {', '.join(parts)}."
