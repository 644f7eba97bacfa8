"""Web servers' access logs, in the common and the combined format. Escapes stay as the server wrote them."""

import polars as pl

from oddrow.tables.formats.by_line import LineFormat

# These patterns are several, and never need to go back, because that makes Polars' engine three times as fast.
_QUOTED = r'(?:[^"\\]|\\.)*'
_TIME = r"[0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}[: ][^\]]+|[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][^\]]+"
_TELLING = rf'^[^ ,\t"]+ .*\[(?:{_TIME})\] "{_QUOTED}" (?:[0-9]{{3}}|-) (?:[0-9]+|-)(?: |$)'
_WHO = r"^(?:(?<server>[^ ]+:[0-9]+) )??(?<client>[^ ]+) (?<ident>[^ .:]+) (?<user>.*) $"
_ANSWER = rf'^(?<request>{_QUOTED})" (?<status>[0-9]{{3}}|-) (?<bytes>[0-9]+|-)(?: (?<tail>.*))?$'
_COMBINED = rf'^"(?<referrer>{_QUOTED})" "(?<user_agent>{_QUOTED})"(?: (?<extra>.*))?$'
_METHOD, _PROTOCOL = r"^[A-Z][A-Z_-]* ", r" HTTP/[0-9.]+$"
_TIME_END = '] "'  # nowhere before, as a quote in a user's name is escaped

COLUMNS = (
    "client",
    "ident",
    "user",
    "time",
    "method",
    "url",
    "protocol",
    "status",
    "bytes",
    "referrer",
    "user_agent",
    "server",
    "extra",
)


def _parse(lines: pl.Series) -> pl.DataFrame:
    """A request that is no HTTP is all `url`: it may be the odd row."""
    start, request, tail = pl.col("start"), pl.col("request"), pl.col("tail")
    method, protocol, time = (pl.col(name) for name in ("method", "protocol", "time"))
    halves = pl.col("line").str.splitn(_TIME_END, 2).struct.rename_fields(["start", "answer"])
    rows = (
        lines.to_frame()
        .lazy()
        .select(halves.struct.unnest())
        .with_columns(
            pl.col("answer").str.extract_groups(_ANSWER).struct.unnest(), time=start.str.extract(r"\[[0-9][^\[]*$", 0)
        )
        .with_columns(
            start.str.strip_suffix(time).str.extract_groups(_WHO).struct.unnest(),
            tail.str.extract_groups(_COMBINED).struct.unnest(),
            method=request.str.extract(_METHOD, 0),
            protocol=request.str.extract(_PROTOCOL, 0),
        )
        .with_columns(
            url=request.str.strip_prefix(method.fill_null("")).str.strip_suffix(protocol.fill_null("")),
            method=method.str.strip_suffix(" "),
            protocol=protocol.str.strip_prefix(" "),
            time=time.str.strip_prefix("["),
            extra=pl.when(pl.col("user_agent").is_null()).then(tail).otherwise("extra"),
        )
        .select(COLUMNS)
        .collect(engine="streaming")
    )
    is_row = rows["client"].is_not_null() & rows["status"].is_not_null()
    return rows if is_row.all() else rows.select(pl.when(is_row).then(pl.all()).name.keep())


FORMAT = LineFormat(
    "it is not a line of an access log",
    lambda lines: lines.str.contains(_TELLING),
    _parse,
    declared={"time": "time", "status": "category"},
)
