"""Whether '1,234' is about one or about a thousand: decided from the other numbers in the table."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field

import polars as pl

from oddrow.errors import option, quoted
from oddrow.tables.cells import unclear_number

_SPACE = "[ '’\u00a0\u202f]"
_EVIDENCE_ROWS, _EARLIER_ROWS = 2000, 50
_OFTEN_COMMAS = 0.1  # of the filled cells; fewer are slips, which say nothing of the other numbers
LOOKS_GROUPED = r"[1-9]\d{0,2}\.\d{3}"  # where a comma is the decimal mark, this point splits off thousands


def _cell(number: str) -> str:
    return rf"^\s*[(+−-]?[$€£¥]? ?-?(?:{number})(?:[eE][+-]?\d+)?[)-]? ?[^\d.,]{{0,9}}$"


def _number(mark: str, group: str) -> str:
    return _cell(rf"(?:[1-9]\d{{0,2}}(?:(?:[{group}]|{_SPACE})\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+")


_READS_AS = {".": _number(".", ","), ",": _number(",", ".")}
_UP_TO_A_COMMA = rf"^[\s(+−$€£¥-]*(?:[0-9.]|{_SPACE})*,"  # how a number with one starts
_OTHER = {".": ",", ",": "."}


@dataclass
class DecimalMarks:
    """Rewrites numbers with a decimal point and no grouping, keeping what each chunk has shown.

    `given` overrules all evidence. `assumed`, a model's own mark, stands in where there is none.
    """

    given: str | None = None
    assumed: str | None = None
    doubt_points: bool = False  # as in files split by semicolons, '1.234' is no more certain than '1,234'
    trusts_points: bool = False  # text may have been typed numbers, so `assumed` alone cannot make '1.234' a thousand
    refuses_unclear: bool = True
    by_column: dict[str, str] = field(default_factory=dict)
    on_guess: Callable[[str], None] | None = None  # is told of a mark that was only hinted at
    earlier: pl.DataFrame = field(default_factory=pl.DataFrame)  # the first rows, which one row alone is judged with

    @property
    def usual(self) -> str | None:
        marks = list(self.by_column.values())
        return self.given or (max(".,", key=marks.count) if marks else self.assumed)

    def apply(self, frame: pl.DataFrame, except_for: Container[str] = (), may_have_commas: bool = True) -> pl.DataFrame:
        text = [name for name, dtype in frame.schema.items() if dtype == pl.String and name not in except_for]
        if not text:
            return frame
        earlier = self.earlier
        if earlier.height < _EARLIER_ROWS:
            self.earlier = pl.concat([earlier, frame.select(text).head(_EARLIER_ROWS)], how="diagonal")
        if not (may_have_commas or self.doubt_points or self.usual == ","):
            return frame
        has_comma = frame.select(pl.selectors.by_name(text).str.contains(_UP_TO_A_COMMA).any()).row(0)
        if not (any(has_comma) or self.doubt_points or self.usual == ","):
            return frame
        unclear = {name: self._weigh(_after(earlier, frame[name])) for name in text}
        rewritten, hinted = [], None
        keeps_points = self.trusts_points and not (self.given or self.by_column)
        for name, commas in zip(text, has_comma, strict=True):
            mark = self.given or self.by_column.get(name) or self.usual
            if mark is None and unclear[name] is not None:
                mark = self._settle(name, unclear[name], commas)
                hinted = hinted or mark
            if mark and (commas or (mark == "," and not keeps_points)):
                rewritten.append(_with_point(frame[name], mark))
        self.assumed = self.assumed or hinted
        return frame.with_columns(rewritten)

    def _weigh(self, column: pl.Series) -> pl.Series | None:
        """Record the column's mark if a cell proves it. Otherwise return its numbers, if there are any."""
        if self.given or column.name in self.by_column:
            return None
        marked = column.str.contains_any([",", "."])
        cells = column.filter(marked).head(_EVIDENCE_ROWS)
        point, comma = (cells.str.contains(_READS_AS[mark]) for mark in ".,")
        if (point | comma).sum() * 2 <= len(cells):
            return None
        points, commas = (point & ~comma).sum(), (comma & ~point).sum()
        if commas > points and not (self.doubt_points or _are_commas_usual(column, cells)):
            return None
        if points or commas:
            self.by_column[column.name] = "." if points >= commas else ","
            return None
        unclear = cells.filter(point)
        with_comma = unclear.filter(unclear.str.contains(",", literal=True))
        return pl.concat([pl.concat([with_comma, unclear]).head(1), column.filter(~marked).head(_EVIDENCE_ROWS)])

    def _settle(self, name: str, cells: pl.Series | None, has_comma: bool) -> str | None:
        """Every marked cell is like '1,234'. Short whole numbers beside them hint at grouping."""
        assert cells is not None
        beside_whole_numbers = cells.str.contains(r"^\s*-?\d{1,3}\s*$").any()
        if has_comma and beside_whole_numbers and not self.doubt_points:
            if self.on_guess:
                remedy = option("decimal=','", "--decimal ,")
                guess = (
                    f"{quoted(cells[0])} in column {quoted(name)} was read as thousands, as whole numbers are beside it"
                )
                self.on_guess(f"{guess}; if its comma is a decimal mark, pass {remedy}")
            return "."
        if self.refuses_unclear and (has_comma or (beside_whole_numbers and self.doubt_points)):
            raise unclear_number(cells[0], f"column {quoted(name)}: ")
        return None


def _after(earlier: pl.DataFrame, column: pl.Series) -> pl.Series:
    return pl.concat([earlier[column.name], column]) if column.name in earlier.columns else column


def _are_commas_usual(column: pl.Series, marked: pl.Series) -> bool:
    """One slip such as '1,5' must not turn every '1.234' of the table into a thousand."""
    commas = int(marked.str.contains(",", literal=True).sum())
    is_often = commas > 1 and (commas >= _OFTEN_COMMAS * column.count() or len(marked) == _EVIDENCE_ROWS)
    return commas == column.count() or (is_often and 2 * commas >= len(marked))


def past_doubt(column: pl.Series) -> pl.Series:
    """'1.234 kg' as '1.2340 kg', whose point no reader can take for a thousands separator."""
    padded = column.str.replace(r"\.(\d{3})", ".${1}0")
    return padded.zip_with(column.str.contains(_cell(LOOKS_GROUPED)).fill_null(False), column)


def _with_point(column: pl.Series, mark: str) -> pl.Series:
    plain = column.str.replace_all(_OTHER[mark], "", literal=True).str.replace(",", ".", literal=True)
    return plain.zip_with(column.str.contains(_READS_AS[mark]).fill_null(False), column)
