"""`oddrow score`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator

import polars as pl

from oddrow.cli.inputs import open_model, open_table
from oddrow.cli.scoring import each_scored
from oddrow.errors import InputError
from oddrow.model.model import Model
from oddrow.model.results import Additions, Drift, Output, Part
from oddrow.model.top import Top
from oddrow.tables.names import free_result_names
from oddrow.tables.reading import Table
from oddrow.tables.writing import Writer, format_of
from oddrow.terminal import note


def run(options: Namespace) -> None:
    model, top = open_model(options), top_of(options)
    format_of(options.output, options.format)
    with open_table(options, model, is_read_twice=top is not None) as table:
        output = output_of(options, model, table)
        if options.scheduler:
            from oddrow.cluster import score_on_cluster

            parts = score_on_cluster(options.scheduler, table, output, top)
        else:
            # A bar would garble rows that go to the same terminal.
            parts = each_scored(model, table, top, output.of, bool(options.output) or not sys.stdout.isatty())
        drift = write(output.writer, parts)
    note(drift.describe(model, "over the threshold" if top else "flagged"))


def top_of(options: Namespace) -> Top | None:
    return None if options.top is None else Top.of(options.top)


def output_of(options: Namespace, model: Model, table: Table) -> Output:
    explain = "all" if options.explain_all else "flagged" if options.explain else "none"
    additions = Additions(tuple(free_result_names(table.schema.names())), explain, options.only_flagged)
    columns = pl.Schema({**table.schema, **additions.schema})
    writer = Writer(
        options.output, format_of(options.output, options.format), columns, table.headings, not options.no_escape
    )
    return Output(model, table.columns, additions, writer)


def write(writer: Writer, parts: Iterable[Part]) -> Drift:
    total = Drift()

    def encoded() -> Iterator[bytes | pl.DataFrame]:
        nonlocal total
        for part, drift in parts:
            total += drift
            yield part
        if not total.rows:
            raise InputError("the table has no rows")

    writer.write(encoded())
    return total
