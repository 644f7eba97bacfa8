"""Feeds damaged files to the readers or to the model loader.

Usage: PYTHONPATH=benchmarks python tests/fuzz.py WHAT SECONDS

WHAT is `readers`, `models`, or one of the text formats in `PARSERS`.
Anything but a result or Oddrow's own error is a failure, and so is a case that takes over ten seconds.
"""

import contextlib
import copy
import io
import random
import signal
import sys
import tempfile
import time
import traceback
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import raw_logs
from feeding import PAUSE, cut, read
from samples import MAIN, flows, quick
from test_reading import VARIATIONS, arff, written, zeek

from oddrow import InputError, load, read_table
from oddrow.cli.main import main
from oddrow.model import store
from oddrow.tables import packing
from oddrow.tables.formats import csv_bulk, json_bulk
from oddrow.tables.formats.json_cells import BadRecordError

TOKENS = [bytes([byte]) for byte in b"\"',;\t\r\n#%{}[]:\\ \0\xff-e."]
TOKENS += [
    b"#fields\t",
    b"@data\n",
    b"@attribute a {",
    b"sep=;\n",
    b"\xef\xbb\xbf",
    b"null",
    b"1e999",
    b"9" * 30,
    b"\\ud800",
    b'{"a":{"b":[1]}}',
    b"=",
    b'] "',
    b"1,234",
    b"01/02/2024",
]
VALUES = [None, True, -1, 0, 2.5, 10**30, "", "x", [], [1], ["a", "a"], {}, {"a": 1}]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at = rng.randrange(min(len(content), rng.choice([60, 600, 10**9])) + 1)
        other = rng.randrange(len(content) + 1)
        piece = rng.choice([b"", rng.choice(TOKENS), rng.choice(TOKENS), rng.randbytes(1), content[other : other + 60]])
        content[at : at + rng.choice([0, 0, 1, len(piece), 40, 10**9 * (rng.random() < 0.1)])] = piece
    return bytes(content)


def command(*arguments):
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        return main(list(map(str, arguments)))


def readers(rng, path):
    seeds = [seed if isinstance(seed, bytes) else seed.encode() for seed in VARIATIONS.values()]
    seeds += [
        written(lambda file: np.save(file, np.eye(9))),
        written(lambda file: np.savez(file, X=np.eye(9), y=np.ones(9))),
    ]
    quick(MAIN[0]).fit(flows(300).drop("label")).save(model := path.with_name("model"))

    def case():
        path.write_bytes(damaged(rng.choice(seeds), rng))
        if rng.random() < 0.7:
            read_table(path, skip_bad_lines=rng.random() < 0.5)
        else:
            output = path.with_name(f"out.{rng.choice(['csv', 'jsonl', 'parquet'])}")
            command("score", model, path, "--explain", "--skip-bad-lines", "-o", output)

    return case


PARSERS = {
    "access": lambda: raw_logs.access_log(30, 5),
    "syslog": lambda: raw_logs.auth_log(20, 5) + '<165>1 2003-10-11T22:14:15Z box app - ID47 [a@1 b="c"] hello\n' * 9,
    "pairs": lambda: raw_logs.pairs_log(120, 5),
    "eve": lambda: raw_logs.eve_log(40, 5),
    "aligned": lambda: raw_logs.aligned_table(150),
    "csv": lambda: flows(150).drop("label").write_csv(quote_style="non_numeric"),
    "zeek": zeek,
    "arff": arff,
}


def parser(name, rng, path):
    """Damage anywhere may be refused. Damage to later lines of a live stream must cost no other line."""
    json_bulk.BULK_BYTES = csv_bulk.BULK_BYTES = 500  # so that small cases take both ways
    seed, model = PARSERS[name]().encode(), path.with_name("model")
    path.write_bytes(seed)
    command("fit", path, "-o", model)
    lines, expected = seed.splitlines(keepends=True), load(model).model_.dialect
    start, end = b"".join(lines[:12]), b"".join(lines[-4:-1])

    def case():
        sizes = [rng.choice([40, 300, 5000, 10**6]) for _ in range(3)]
        if rng.random() < 0.5:
            path.write_bytes(content := damaged(rng.choice([seed, start]), rng))
            try:
                read(content, sizes, rng.random() < 0.5, skip_bad_lines=rng.random() < 0.7)
            except InputError as error:
                if error.__cause__ and not isinstance(error.__cause__, BadRecordError):
                    raise AssertionError("a library's error stands in for a message") from error
            return
        bad = damaged(rng.choice(lines[12:]), rng).replace(b"#fields", b"")
        path.write_bytes(content := start + bad + b"\n" + end)
        pieces = [start, PAUSE, *cut(content[len(start) :], sizes)]
        with mock.patch.object(packing, "arrivals", return_value=iter(pieces)), mock.patch("sys.stdin"):
            output = path.with_name(f"out.{rng.choice(['csv', 'jsonl', 'parquet'])}")
            assert command("score", model, "-", "--explain", "-o", output) == 0, "a bad line ended the stream"
        last = read(content, sizes, is_piped=True, expected=expected).lines[-1]
        assert last == len(content.splitlines()), "a bad line cost later ones"

    return case


def models(rng, path):
    table, seeds = flows(300, attacks=4), []
    table[-20:].write_csv(rows := path.with_name("rows.csv"))
    for method in ("auto", "dvagmm", "csvae"):
        command("fit", rows, "--label", "label", "--anomaly", "flood", "--method", method, "-o", path)
        seeds.append((path.read_bytes(), store.parts_of(store.read(path))))

    def spoil(tree):
        key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        value = tree[key]
        if isinstance(value, dict | list) and value and rng.random() < 0.9:
            spoil(value)
        elif rng.random() < 0.2:
            del tree[key]
        elif isinstance(value, np.ndarray):
            shapes = [value.ravel()[:-1], value[None], value.T, value.ravel()[:1], value.ravel()[:0]]
            tree[key] = np.array(
                rng.choice([*shapes, -value, value * 0, value + 10**9, value.astype(float), value.astype(int)])
            )
        elif not isinstance(value, dict):
            tree[key] = rng.choice(VALUES)

    def case():
        content, parts = copy.deepcopy(rng.choice(seeds))
        if rng.random() < 0.2:
            path.write_bytes(damaged(content, rng))
        else:  # with a right checksum, so that the checks behind it are reached
            spoil(rng.choice(list(parts.values())).content)
            store.write(path, parts)
        load(path).reasons(table[-3:], only_flagged=False)
        command("info", path)
        command("score", path, rows, "-o", path.with_name("out.csv"))

    return case


def hang(*_):
    raise AssertionError("the case took over ten seconds")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, hang)
    folder, count, failures = Path(tempfile.mkdtemp(prefix="oddrow-fuzz-")), 0, set()
    kinds = {"readers": readers, "models": models} | {name: partial(parser, name) for name in PARSERS}
    case = kinds[sys.argv[1]](random.Random(), folder / "case")
    end = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end:
        count += 1
        signal.alarm(10)
        try:
            case()
        except InputError:
            pass
        except KeyboardInterrupt:
            break
        except BaseException as error:
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "oddrow" in frame.filename]
            if (
                place := f"{type(error).__name__} at {[f'{frame.name}:{frame.lineno}' for frame in ours[-2:]]}"
            ) not in failures:
                failures.add(place)
                print(place, ascii(str(error)[:100]), (folder / "case").rename(folder / f"failure-{count}"), flush=True)
    print(f"{count:,} cases, {len(failures)} kinds of failure")
    sys.exit(bool(failures))
