"""Who tried to log in, from where and with what outcome, from the messages of OpenSSH's server."""

import polars as pl

COLUMNS = "user", "source", "outcome", "auth_method"

_PROGRAM = r"(?:^|/)sshd\b"  # and sshd-session
# A client chooses its user name, which may spell ' from 10.0.0.1'. So `user` takes all that it can.
_USER = r"(?:(?:invalid|illegal|authenticating) user |user )?(?<user>.*)"
_FROM = r" from (?<source>[^ ]+)"
_PORT = r" port [0-9]+"
_ADDRESS = r"(?<source>[0-9]+(?:\.[0-9]+){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*[0-9a-f])"
_CLOSED = r"(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting)"
# Each outcome's messages. The first to match counts.
_MESSAGES = (
    ("accepted", rf"^Accepted (?<auth_method>[^ ]+) for (?<user>[^ ]+){_FROM}"),
    ("failed", rf"^Failed (?<auth_method>[^ ]+) for {_USER}{_FROM}{_PORT}"),
    ("invalid user", rf"^(?:Invalid|Illegal) user (?<user>.*){_FROM}"),
    ("failed", r"^[^ ]* ?(?:[0-9]+ more )?authentication failures?; .*? rhost=(?<source>[^ ]+)(?: +user=(?<user>.*))?"),
    ("failed", rf"^error: (?:maximum authentication attempts exceeded|PAM: [A-Za-z ]+?) for {_USER}{_FROM}"),
    ("denied", rf"^User (?<user>.*){_FROM} not allowed"),
    ("session opened", r"^pam_[a-z]+\(sshd:session\): session opened for user (?<user>[^ (]+)"),
    ("session closed", r"^pam_[a-z]+\(sshd:session\): session closed for user (?<user>[^ (]+)"),
    ("disconnected", rf"^Received disconnect from {_ADDRESS}"),
    (
        "disconnected",
        rf"^{_CLOSED} (?:{_USER} )?{_ADDRESS}(?:{_PORT}| \[|$)",
    ),
    ("", rf"(?: from| by| with| for) \[?{_ADDRESS}"),
)
_REPEATED = r"^message repeated [0-9]+ times: \[ "


def logins(programs: pl.Series, messages: pl.Series) -> pl.DataFrame:
    """A row for each message, with nulls for what it does not say."""
    frame = pl.DataFrame({"row": pl.int_range(len(messages), eager=True), "message": messages})
    left = frame.filter(programs.str.contains(_PROGRAM))
    if left["message"].str.starts_with("message repeated").any():
        left = left.with_columns(pl.col("message").str.replace(_REPEATED, ""))
    queries = []
    for outcome, pattern in _MESSAGES:
        if not left.height:
            break
        if (is_it := left["message"].str.contains(pattern)).any():
            fields = pl.col("message").str.extract_groups(pattern).struct.unnest()
            queries.append(left.filter(is_it).lazy().select("row", fields, outcome=pl.lit(outcome or None, pl.String)))
            left = left.filter(~is_it)
    none = pl.DataFrame(schema={"row": pl.Int64} | dict.fromkeys(COLUMNS, pl.String))
    found = pl.concat([none, *pl.collect_all(queries, engine="streaming")], how="diagonal")
    places = pl.Series(dtype=pl.Int64).clear(frame.height).scatter(found["row"], pl.int_range(found.height, eager=True))
    return pl.DataFrame([found[name].gather(places) for name in COLUMNS])
