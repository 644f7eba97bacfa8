"""What known kinds of log say of their own columns. They are known by their names, whichever way they were saved."""

from collections.abc import Sequence
from typing import NamedTuple

from oddrow.context.events.windows import Failure
from oddrow.tables.names import find

_ZEEK_HOSTS = "id.orig_h", "id.resp_h"
_ZEEK_NOUNS = {"id.orig_h": "sources", "id.resp_h": "hosts", "id.resp_p": "ports"}
# Names, addresses, clocks and discovery.
_CHORE_PORTS = "53", "67", "68", "123", "137", "138", "546", "547", "1900", "5353", "5355"
_HTTP_ERRORS = tuple(map(str, range(400, 600)))

# In any log, a column of few values that holds one of these tells of failures.
FAILURE_WORDS = {
    *("fail", "failed", "failure", "denied", "deny", "refused", "rejected", "reject", "declined", "blocked", "block"),
    *("drop", "dropped", "error", "invalid", "unauthorized", "unauthorised", "forbidden", "timeout", "nxdomain"),
}


class LogFormat(NamedTuple):
    time: str
    by: tuple[str, ...]
    watched: tuple[str, ...] = ()
    failure: Failure | None = None
    nouns: dict[str, str] = _ZEEK_NOUNS
    chores: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()  # further columns by which it is known

    @property
    def columns(self) -> tuple[str, ...]:
        told = (self.failure.column, self.failure.unless) if self.failure else ()
        return tuple(filter(None, (self.time, *self.by, *self.watched, *told, *self.signs)))


def http_failure(column: str) -> Failure:
    return Failure(column, _HTTP_ERRORS)


def _zeek(watched: str, failure: Failure | None, noun: str = "ports") -> LogFormat:
    chores = _CHORE_PORTS if watched == "id.resp_p" else ()
    return LogFormat("ts", _ZEEK_HOSTS, (watched,), failure, _ZEEK_NOUNS | {watched: noun}, chores)


# UDP and ICMP often go unanswered by design, as broadcasts do.
_UNANSWERED = ("s0", "rej", "rstos0", "rstrh", "sh", "shr")
_CONN_FAILURE = Failure("conn_state", _UNANSWERED, "refused or unanswered", "proto", ("udp", "icmp"))
_ACCESS = LogFormat("time", ("client",), ("url",), http_failure("status"), {"client": "clients", "url": "URLs"})
_SSHD = LogFormat(
    "time",
    ("source",),
    ("user", "host"),
    Failure("outcome", ("failed", "invalid user", "denied"), "failed to log in"),
    {"source": "sources", "host": "hosts", "user": "users"},
    signs=("program", "auth_method"),
)
_SURICATA = LogFormat(
    "timestamp",
    ("src_ip", "dest_ip"),
    ("dest_port",),
    nouns={"src_ip": "sources", "dest_ip": "hosts", "dest_port": "ports"},
    chores=_CHORE_PORTS,
    signs=("event_type",),
)
FORMATS = (
    _zeek("id.resp_p", _CONN_FAILURE),  # conn.log
    _zeek("query", Failure("rcode_name", ("nxdomain", "servfail", "refused")), "names"),  # dns.log
    _zeek("uri", http_failure("status_code"), "URLs"),  # http.log
    _zeek("id.resp_p", Failure("auth_success", ("f", "false"), "failed to log in")),  # ssh.log
    _zeek("id.resp_p", None),  # any other
    _ACCESS,
    _SSHD,
    LogFormat("time", ("host", "program"), nouns={"program": "programs"}, signs=("pid", "message")),  # other syslog
    _SURICATA._replace(failure=Failure("flow.state", ("new",), "unanswered", "proto", ("udp", "icmp"))),
    _SURICATA,
)


def known_format(names: Sequence[str]) -> LogFormat | None:
    """With its columns as the table spells them. `names` are of those that hold values."""
    for known in FORMATS:
        spelled = {name: find(name, names) or "" for name in known.columns} | {"": ""}
        if all(spelled[name] for name in known.columns):
            failure = known.failure
            return LogFormat(
                spelled[known.time],
                tuple(spelled[name] for name in known.by),
                tuple(spelled[name] for name in known.watched),
                failure and failure._replace(column=spelled[failure.column], unless=spelled[failure.unless]),
                {spelled[name]: noun for name, noun in known.nouns.items() if name in spelled},
                known.chores,
            )
    return None
