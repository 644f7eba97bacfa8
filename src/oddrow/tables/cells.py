"""What one cell means, however it is spelled."""

import re
import unicodedata
from collections.abc import Mapping

from oddrow.errors import InputError, option, quoted

BLANKS = frozenset(
    ["", "-", "--", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat",
     "null", "\\n", "none", "(empty)"]
)  # fmt: skip
TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)

PADDING = " \t\r\n\0\ufeff\u200b"
PLAIN_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_AFFIXED = re.compile(r"([+-]?)([$€£¥]?) ?([+-]?[\d.][\d.,' ]*?) ?([^\W\d_]{1,5}(?:/\w{1,3})?|°\w?|[%$€£¥]|)")


def tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip(PADDING)


def text_of(cell: object) -> str:
    if isinstance(cell, bytes):
        return tidy(cell.decode(errors="backslashreplace"))
    return "" if cell is None else tidy(str(cell))


def shown_as_written(cell: object) -> str:
    """A whole number without the '.0' that a float column gave it."""
    text = text_of(cell)
    return text.removesuffix(".0") if PLAIN_NUMBER.fullmatch(text) else text


def is_blank(cell: object) -> bool:
    return text_of(cell).casefold() in BLANKS


def split_unit(text: str) -> tuple[str, str]:
    """'$12' and '12 kg' as the number and its unit; other text as it is, with no unit."""
    parts = _AFFIXED.fullmatch(text)
    return (parts[1] + parts[3], parts[2] + parts[4]) if parts else (text, "")


def unclear_number(text: str, place: str = "") -> InputError:
    remedy = option(
        "read_table's decimal='.' or decimal=',', or convert the column to numbers", "--decimal . or --decimal ,"
    )
    doubt = f"{quoted(text)} may have a decimal mark or a thousands separator"
    return InputError(f"{place}{doubt}; settle it with {remedy}")


def value_key(cell: object, truths: Mapping[str, float] = TRUTHS) -> str:
    """Equal for spellings of one value: 'TCP ' and 'tcp', '80' and '80.0', 'Yes' and 'true'."""
    text = text_of(cell)
    if PLAIN_NUMBER.fullmatch(text):
        whole, _, fraction = text.partition(".")
        # Long codes would lose digits as floats.
        if whole.isdigit() and not fraction.strip("0"):
            return whole.lstrip("0") or "0"
        return repr(float(text)).removesuffix(".0")
    folded = text.casefold().removesuffix(".")
    if len(folded) > 1 and folded in truths:
        return "true" if truths[folded] else "false"
    # In short or mixed-case codes the case is the meaning, as in Zeek's histories 'D', 'd' and 'ShAdDaf'.
    is_word = len(folded) > 2 and (text.isupper() or text.istitle() or text[1:].islower())
    return folded if is_word else text
