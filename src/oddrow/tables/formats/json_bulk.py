"""The quick way through JSON Lines: Polars reads a block, and counts show whether it kept every key and value."""

import numpy as np
import polars as pl

from oddrow.tables import limits
from oddrow.tables.formats.json_cells import DEEPEST, Frames
from oddrow.tables.lines import Block
from oddrow.tables.series import LARGEST_EXACT, flattened

BULK_BYTES = 2**16  # a smaller block is quicker through the json module
_MOST_BULK_KEYS = 1000
_MOST_BRACKETS = 256  # of a line; Polars recurses without a limit, and many more could overflow its stack
# What Polars would change: more digits than a float has, and escapes of half a character, a quote or a colon.
_LONG_DECIMAL = r"[:,\[] ?-?(?:[1-9][0-9.]{18}[0-9.]*|0\.0*[1-9][0-9]{17})"
_HIGH, _LOW = r"\\u[dD][89abAB]", r"\\u[dD][c-fC-F]"
_NULL = r'": ?null[,}]'
_ODD_ESCAPE = r"\\u00(?:22|3[aA])"


def read_in_bulk(block: Block, guess: pl.Schema) -> Frames | None:
    """None for a block that the json module must read. Finding types takes longer than reading, hence the `guess`."""
    try:
        frame = _frame(block, guess) if len(block.data) > BULK_BYTES else None
    except pl.exceptions.PolarsError:
        return None
    return None if frame is None else (frame, flattened(frame))


def _frame(block: Block, guess: pl.Schema) -> pl.DataFrame | None:
    text = pl.Series([block.data]).cast(pl.String)
    if not _is_plain(block, text):
        return None
    if guess and (frame := _checked(block, text, guess)) is not None:
        return frame
    if not _has_few_keys(text):
        return None
    return _checked(block, text, pl.scan_ndjson(block.data, infer_schema_length=None).collect_schema())


def _checked(block: Block, text: pl.Series, schema: pl.Schema) -> pl.DataFrame | None:
    try:
        frame = pl.read_ndjson(block.data, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.width and frame.height == len(block.ends) and _holds_all(frame, block, text) else None


def _is_plain(block: Block, text: pl.Series) -> bool:
    if block.has_lone_return or block.longest_line > limits.CELL_BYTES:
        return False
    if len(block.starting_with("{")) != len(block.ends):
        return False
    long_lines = np.flatnonzero(np.diff(block.ends, prepend=-1) > 2 * _MOST_BRACKETS).tolist()
    for at in long_lines:
        span = (int(block.ends[at - 1]) if at else 0, int(block.ends[at]))
        if block.data.count(b"{", *span) + block.data.count(b"[", *span) > _MOST_BRACKETS:
            return False
    if b"\\u" in block.data:
        high, low, whole = (text.str.count_matches(pattern).item() for pattern in (_HIGH, _LOW, f"{_HIGH}..{_LOW}"))
        if not high == low == whole or text.str.contains(_ODD_ESCAPE).item():
            return False
    return True


def _has_few_keys(text: pl.Series) -> bool:
    """Polars builds every column before we can count them."""
    return text.str.extract_all(r'"[^"]*"\s*:')[0].n_unique() <= _MOST_BULK_KEYS


def _holds_all(frame: pl.DataFrame, block: Block, text: pl.Series) -> bool:
    """Whether the frame explains every colon and quote, so no key was dropped and no value turned into text."""
    tally = _Tally()
    for column in frame:
        tally.add(column, depth=1, is_keyed=True)
    if not tally.is_sound or (tally.has_floats and _has_long_decimal(text)):
        return False
    inner = pl.concat(tally.texts or [pl.Series(dtype=pl.String)]).str.join("").cast(pl.Binary).item()
    colons, quotes = (_count(mark, block.data) - _count(mark, inner) for mark in b':"')
    keys = tally.keys if colons == tally.keys else tally.keys + text.str.count_matches(_NULL).item()
    return colons == keys and quotes == 2 * (keys + sum(map(len, tally.texts)))


def _count(byte: int, data: bytes) -> int:
    return np.count_nonzero(np.frombuffer(data, np.uint8) == byte)


def _has_long_decimal(text: pl.Series) -> bool:
    return text.str.extract_all(_LONG_DECIMAL)[0].str.contains(".", literal=True).any()


class _Tally:
    """The keys that have a value, and the columns of text."""

    def __init__(self) -> None:
        self.keys, self.is_sound, self.has_floats = 0, True, False
        self.texts: list[pl.Series] = []

    def add(self, column: pl.Series, depth: int, is_keyed: bool) -> None:
        dtype = column.dtype
        if not (count := len(column) - column.null_count()):
            return
        self.keys += count * is_keyed
        if dtype == pl.String:
            self.texts.append(column.drop_nulls())
        elif isinstance(dtype, pl.Struct):
            for field in column.struct.unnest():
                self.add(field, depth + 1, is_keyed=True)
        elif isinstance(dtype, pl.List):
            self.add(column.explode(), depth + 1, is_keyed=False)
        elif dtype == pl.Float64:  # such a number may have been whole, and lost digits
            self.has_floats = True
            self.is_sound &= bool((column.abs() < LARGEST_EXACT).all())
        self.is_sound &= depth <= DEEPEST and dtype not in (pl.Int128, pl.UInt64)
