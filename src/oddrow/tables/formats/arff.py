"""Weka's ARFF files, in their dense form."""

import re

from oddrow.errors import InputError
from oddrow.tables.account import Aside
from oddrow.tables.declared import of_arff
from oddrow.tables.formats.delimited import Opening, Reader, Record
from oddrow.tables.lines import Block, Text
from oddrow.tables.names import distinct
from oddrow.tables.source import Dialect, ReadOptions, Source

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# Weka splits at commas and at blanks. Other programs leave spaces in unquoted values, and rely on the commas.
_BETWEEN_COMMAS = re.compile(
    rf"""\s*+({_QUOTED}|(?!['"])(?:[^,%\s]|\s++(?![,%]|$)|(?<=[^\s,])%(?=,|$))*+)\s*+(,|%.*|$)"""
)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[^\s,%'"]+|['"]""")
_WEIGHT = re.compile(r"\{[\d.]+\}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([0-3][0-7]{2})|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_NOT_PLAIN = re.compile(rb"""['"%{ \t]""")


def has_header(lines: list[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and not line.startswith("%")), "")
    return first.lower().startswith("@relation")


def open_arff(text: Text, options: ReadOptions) -> Source:
    start = next((at + 1 for at, line in enumerate(text.head) if line.strip().lower().startswith("@data")), None)
    attributes = list(filter(None, map(_ATTRIBUTE.match, text.head[:start])))
    if start is None or not attributes:
        raise InputError(f"{text.name}: this ARFF file lacks its @attribute or @data lines")
    if any(line.lstrip().startswith("{") for line in text.head[start:]):
        raise InputError(f"{text.name}: sparse ARFF is not supported; save it dense")
    names = distinct(_unquoted(found[1]) for found in attributes)
    declared = {name: kind for name, found in zip(names, attributes, strict=True) if (kind := of_arff(found[2]))}
    dialect = Dialect(tuple(names), ",", None, ".", comment="%", declared=declared)
    return ArffReader.source(text, Opening(dialect, names, [Aside.HEADER] * start, may_repeat=False), options)


class ArffReader(Reader):
    def is_plain(self, block: Block) -> bool:
        return _NOT_PLAIN.search(block.data) is None

    def is_own_line(self, line: str, number: int) -> bool:
        if is_comment := line.lstrip().startswith("%"):
            self.account.set_aside(Aside.COMMENT, number)
        return is_comment

    def split(self, lines: list[str], start: int, has_ended: bool) -> Record:
        line = lines[start].rstrip("\r\n")
        cells = _between_commas(line)
        if len(cells) == len(self.names) + 1 and _WEIGHT.fullmatch(cells[-1]):
            cells.pop()
            self.account.note("the weights of its rows are not used")
        if len(cells) != len(self.names):
            cells = [token for token in _TOKEN.findall(line) if not token.startswith("%")] or [""]
        if "'" in cells or '"' in cells:
            return Record(cells, fault="a quote is never closed")
        return Record(list(map(_unquoted, cells)))


def _between_commas(line: str) -> list[str]:
    """Empty if a quote is out of place."""
    cells, at = [], 0
    while found := _BETWEEN_COMMAS.match(line, at):
        cells.append(found[1])
        if found[2] != ",":
            return cells
        at = found.end()
    return []


def _unquoted(token: str) -> str:
    return _ESCAPE.sub(_unescaped, token[1:-1]) if token.startswith(("'", '"')) else token


def _unescaped(escape: re.Match[str]) -> str:
    if escape[3]:
        return _CONTROLS.get(escape[3], escape[3])
    code = int(escape[1], 16) if escape[1] else int(escape[2], 8)
    return escape[0] if 0xD800 <= code < 0xE000 else chr(code)  # half of a character cannot be stored
