"""The list of roles, and giving each column of a training table its own."""

import re
from collections.abc import Sequence

import polars as pl

from oddrow.columns.boolean import Boolean
from oddrow.columns.category import Category
from oddrow.columns.codec import Codec
from oddrow.columns.ignored import IDENTIFIER, OUR_OUTPUT, ROW_COUNTER, Ignored
from oddrow.columns.listing import Listing
from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.columns.survey import Survey
from oddrow.columns.text import Text
from oddrow.columns.time import Time
from oddrow.columns.time_links import with_partners
from oddrow.errors import InputError, option, quoted
from oddrow.tables.names import earlier_results

# The first to accept a column gets it, and the last accepts any.
CODECS: list[type[Codec]] = [Boolean, Time, Listing, Ignored, Number, Text, Category]
CHOICES = ("number", "category", "ignore")  # what a user can ask for
# The columns by which a writer is known, those of its own that say nothing of the events, and why.
_BOOKKEEPING: tuple[tuple[set[str], str, str], ...] = (
    (set(), r"__index_level_\d+__", ROW_COUNTER),  # pandas
    ({"host", "program", "message"}, "pid", IDENTIFIER),  # syslog
    ({"event_type", "src_ip"}, r"flow_id|community_id|pcap_cnt|dns\.id", IDENTIFIER),  # Suricata
    ({"event_type", "src_ip"}, r"stats\..+", "Suricata's counters"),
)


def infer_schema(surveys: Sequence[Survey], has_names: bool, settled: Sequence[Codec] = ()) -> Schema:
    """Roles for the columns of a flat table, but for those that are `settled`."""
    by_name = {survey.name: survey for survey in surveys}
    known: dict[str, Codec] = {
        name: Ignored(name, why, by_name[name].spelling) for name, why in _not_data(surveys).items()
    }
    known |= {codec.name: codec for codec in settled}
    codecs = {name: known.get(name) or _decide(survey) for name, survey in by_name.items()}
    times = with_partners([codec for codec in codecs.values() if isinstance(codec, Time)], by_name)
    columns = list((codecs | {time.name: time for time in times}).values())
    ranks = {
        position: (codec.features[0].kind == "category", codec.checksum(by_name[codec.name]), codec.name)
        for position, codec in enumerate(columns)
        if codec.features
    }
    return Schema(tuple(columns), tuple(sorted(ranks, key=ranks.__getitem__)), has_names)


def check_inputs(schema: Schema) -> None:
    if not any(feature.is_input for feature in schema.features):
        reasons = "; ".join(f"{quoted(column.name)}: {column.why}" for column in schema.columns[:4]) or "it has none"
        remedy = option("column_roles={name: 'number'} or 'category'", "--number or --category")
        raise InputError(f"no column is left to learn from ({reasons}); keep one with {remedy}")


def _decide(survey: Survey) -> Codec:
    return next(codec for kind in CODECS if (codec := kind.decide(survey)) is not None)


def _not_data(surveys: Sequence[Survey]) -> dict[str, str]:
    """Columns that come from the way the table was saved, each with how."""
    found = dict.fromkeys(earlier_results([survey.name for survey in surveys]), OUR_OUTPUT)
    names = {survey.name for survey in surveys}
    for signs, pattern, why in _BOOKKEEPING:
        if signs <= names:
            found |= {one.name: why for one in surveys if re.fullmatch(pattern, one.name) and not one.chosen}
    last = surveys[-1].cells if surveys else pl.Series()
    if re.fullmatch(r"c\d+", last.name) and last.dtype == pl.String and not last.count():
        found[last.name] = "trailing separator"
    return found
