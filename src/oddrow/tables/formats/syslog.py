"""Syslog, as RFC 3164 and RFC 5424 define it and as rsyslog and journalctl save it."""

import polars as pl

from oddrow.tables.formats import sshd
from oddrow.tables.formats.by_line import LineFormat

_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?"
_DAY = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) [ 0-9]?[0-9](?: [0-9]{4})?"
_ISO_TIME = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}(?:Z|[+-][0-9]{{2}}:?[0-9]{{2}})?"
TIME = rf"{_DAY} {_CLOCK}|{_ISO_TIME}"

# Each matches what goes before the message.
_RFC_3164 = (
    rf"^(?<start>(?:<(?<priority>[0-9]{{1,3}})>)?(?<time>{TIME})(?: |$)(?:(?<host>[^ \[=]*[^ \[=:])(?: |$))?"
    r"(?:(?<program>[^ :\[]+)(?:\[(?<pid>[^\] ]+)\])?:(?: |$))?)"
)
_RFC_5424 = (
    rf"^(?<start><(?<priority>[0-9]{{1,3}})>1 (?<time>{_ISO_TIME}|-) (?<host>[^ ]+) (?<program>[^ ]+) (?<pid>[^ ]+) "
    r'(?<message_type>[^ ]+) (?<structured_data>-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?: \x{feff}?|$))'
)
_TELLING = rf"^<[0-9]{{1,3}}>(?:1 (?:{_ISO_TIME}|-)|{TIME}) |^(?:{TIME}) [^ =,]+ [^ :\[=,]+(?:\[[^\] ]+\])?:(?: |$)"

_FACILITIES = ["kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp"]
_FACILITIES += ["ntp", "audit", "alert", "clock", *(f"local{number}" for number in range(8))]
_SEVERITIES = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"]

COLUMNS = (
    "time",
    "host",
    "program",
    "pid",
    "message",
    *sshd.COLUMNS,
    "facility",
    "severity",
    "message_type",
    "structured_data",
)


def _parse(lines: pl.Series) -> pl.DataFrame:
    line, old, new = pl.col("line"), pl.col("old").struct, pl.col("new").struct
    shared = [pl.coalesce(old[name], new[name]) for name in ("start", "priority", "time", "host", "program", "pid")]
    priority = pl.col("priority").cast(pl.Int64)
    rows = (
        lines.to_frame()
        .lazy()
        .with_columns(old=line.str.extract_groups(_RFC_3164), new=line.str.extract_groups(_RFC_5424))
        .select(line, *shared, new["message_type"], new["structured_data"])
        .with_columns(
            message=line.str.strip_prefix(pl.col("start")),
            facility=pl.coalesce(
                _named(priority // len(_SEVERITIES), _FACILITIES), (priority // len(_SEVERITIES)).cast(pl.String)
            ),
            severity=_named(priority % len(_SEVERITIES), _SEVERITIES),
        )
        .collect(engine="streaming")
    )
    return rows.hstack(sshd.logins(rows["program"], rows["message"])).select(COLUMNS)


def _named(codes: pl.Expr, names: list[str]) -> pl.Expr:
    return codes.replace_strict(dict(enumerate(names)), default=None, return_dtype=pl.String)


FORMAT = LineFormat("it is not a line of syslog", lambda lines: lines.str.contains(_TELLING), _parse, {"time": "time"})
