"""Lines a second for each text format: `read_table`, a peer's reading of the same file, and `oddrow score`.

Usage: python benchmarks/reading.py [LINES] [FORMAT...]
"""

import io
import re
import sys
import tempfile
from pathlib import Path

import pandas as pd
import raw_logs
from common import ODDROW, print_table, process, seconds

from oddrow import read_table

ACCESS = re.compile(r'(\S+) (\S+) (\S+) \[([^\]]+)\] "(\S+) (\S+) (\S+)" (\d+) (\S+) "([^"]*)" "([^"]*)"')
SYSLOG = re.compile(r"(\w+ +\d+ [\d:]+) (\S+) ([^:\[]+)(?:\[(\d+)\])?: ((?:(\w+) (\w+) for (.*) from (\S+))?.*)")
PAIR = re.compile(r'(\w+)=("[^"]*"|\S*)')


def as_csv():
    table = pd.read_fwf(io.StringIO(raw_logs.aligned_table(20_000)), widths=[19, 10, 13, 9])
    return table.to_csv(index=False)


def by_line(parse):
    """What a pandas user writes for a log."""
    return lambda path: pd.DataFrame([parse(line) for line in path.read_text().splitlines()])


# The text, whether its first line is a header, and the peer.
FORMATS = {
    "CSV": (as_csv, True, pd.read_csv),
    "access": (lambda: raw_logs.access_log(3000, seed=9), False, by_line(lambda line: ACCESS.match(line).groups())),
    "syslog": (lambda: raw_logs.auth_log(5000, seed=9), False, by_line(lambda line: SYSLOG.match(line).groups())),
    "key=value": (lambda: raw_logs.pairs_log(20_000, seed=9), False, by_line(lambda line: dict(PAIR.findall(line)))),
    "eve.json": (lambda: raw_logs.eve_log(10_000, seed=9), False, lambda path: pd.read_json(path, lines=True)),
    "aligned": (lambda: raw_logs.aligned_table(20_000), True, lambda path: pd.read_csv(path, sep=r"\s+")),
}


def measure(name, lines, folder):
    make, has_header, peer = FORMATS[name]
    rows = make().splitlines(keepends=True)
    header = rows.pop(0) if has_header else ""
    small, large, model = (folder / part for part in ("small", "large", "model"))
    small.write_text(header + "".join(rows[:1000]))
    large.write_text(header + "".join((rows * (lines // len(rows) + 1))[:lines]))
    ours, theirs = seconds(lambda: read_table(large)), seconds(lambda: peer(large))
    process(*ODDROW, "fit", small, "--rows-only", "-o", model)
    brief, long = (process(*ODDROW, "score", model, path, "-o", folder / "out.csv")[0] for path in (small, large))
    return name, f"{lines / ours:,.0f}", f"{theirs / ours:.1f}x", f"{brief:.1f} s", f"{long:.1f} s"


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    titles = "format", "lines/s", "against pandas", "`score`, 1,000 lines", f"`score`, {count:,}"
    with tempfile.TemporaryDirectory() as scratch:
        print_table(titles, (measure(name, count, Path(scratch)) for name in sys.argv[2:] or FORMATS))
