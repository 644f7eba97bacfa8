"""Zeek's tab-separated logs, read as their header says."""

import re
from dataclasses import replace

import polars as pl

from oddrow.errors import InputError, quoted
from oddrow.tables.account import Account, Aside
from oddrow.tables.declared import of_zeek
from oddrow.tables.formats.delimited import Opening, Reader
from oddrow.tables.lines import Block, Text
from oddrow.tables.names import distinct
from oddrow.tables.source import Chunk, Dialect, ReadOptions, Source

_USUAL = {"separator": "\t", "set_separator": ",", "empty_field": "(empty)", "unset_field": "-", "path": ""}
_DIRECTIVE = re.compile(r"#(separator|set_separator|empty_field|unset_field|path|open|close|fields|types)\b.?(.*)")
_HEADER_LINES = 20  # among which `#fields` is
_SPACED_TAB = "   "  # some published logs split their last fields so


def has_header(lines: list[str]) -> bool:
    return any(line.startswith(("#fields\t", "#separator \\x")) for line in lines[:_HEADER_LINES])


def open_zeek(text: Text, options: ReadOptions) -> Source:
    said = _directives(text.head)
    if "fields" not in said:
        raise InputError(f"{text.name}: this Zeek log lacks its #fields line")
    separator = said["separator"]
    if len(separator.encode()) != 1 or separator in "\r\n":
        raise InputError(f"{text.name}: a Zeek log's separator must be one character, and not {quoted(separator)}")
    names = distinct(cells_of(said["fields"], separator))
    kinds = map(of_zeek, cells_of(said.get("types", ""), separator))
    declared = {name: kind for name, kind in zip(names, kinds, strict=False) if kind}
    spaced_tabs = separator == "\t" and _SPACED_TAB in said["fields"]
    dialect = Dialect(tuple(names), separator, None, ".", comment="#", spaced_tabs=spaced_tabs, declared=declared)
    return ZeekReader.source(text, Opening(dialect, names, may_repeat=False), options)


def _directives(lines: list[str]) -> dict[str, str]:
    """The first of each kind."""
    found = filter(None, (_DIRECTIVE.match(line.rstrip("\r\n")) for line in reversed(lines[:_HEADER_LINES])))
    return _USUAL | dict(map(_setting, found))


def _setting(directive: re.Match[str]) -> tuple[str, str]:
    name, value = directive.groups()
    return name, re.sub(r"\\x([0-9a-fA-F]{2})", lambda code: chr(int(code[1], 16)), value) if name in _USUAL else value


def cells_of(line: str, separator: str) -> list[str]:
    return (line.replace(_SPACED_TAB, "\t") if separator == "\t" else line).split(separator)


class ZeekReader(Reader):
    def __init__(self, text: Text, opening: Opening, options: ReadOptions, account: Account) -> None:
        super().__init__(text, opening, options, account)
        self.said = _directives(text.head)

    def prepared(self, block: Block) -> Block:
        return (
            Block(block.data.replace(_SPACED_TAB.encode(), b"\t"), block.first) if self.dialect.spaced_tabs else block
        )

    def own_lines(self, block: Block) -> list[int]:
        return block.starting_with("#")

    def is_plain(self, block: Block) -> bool:
        return not block.data.startswith(b"#")

    def is_own_line(self, line: str, number: int) -> bool:
        if not line.startswith("#"):
            return False
        directive = _DIRECTIVE.match(line.rstrip("\r\n"))
        if directive is None and line.count(self.dialect.delimiter) == len(self.names) - 1:
            return False
        self.account.set_aside(Aside.HEADER if directive else Aside.COMMENT, number)
        name, value = _setting(directive) if directive else ("", "")
        if name == "path" and self.said["path"] not in ("", value):
            logs = f"{quoted(self.said['path'])} and, from line {number:,}, {quoted(value)}"
            raise InputError(f"{self.text.name} holds two Zeek logs: {logs}; give each a file and a model of its own")
        if name == "fields":
            self.use_names(cells_of(value.encode(errors="replace").decode(), self.dialect.delimiter))
        self.said[name] = value
        return True

    def finished(self, chunk: Chunk) -> Chunk:
        """The model gets every log's values in the usual spelling."""
        said, values = self.said, chunk.values
        if marks := {said[name]: _USUAL[name] for name in ("empty_field", "unset_field") if said[name] != _USUAL[name]}:
            values = values.select(pl.all().replace(marks))
        if said["set_separator"] not in ("", ","):
            sets = [name for name in values.columns if self.declared.get(name) == "list"]
            values = values.with_columns(
                values[name].str.replace_all(said["set_separator"], ",", literal=True) for name in sets
            )
        return replace(chunk, values=values, unset=_USUAL["unset_field"])
