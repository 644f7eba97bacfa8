"""Scoring speed beside Isolation Forest, from a DataFrame and from a file."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import ODDROW, data_folder, kdd_like, print_table, process, seconds
from forest import fit_forest

from oddrow import DVAGMM, Detector

ROWS, TRAINING_ROWS = 494_021, 97_278
ROUNDS = 5  # the contestants take turns, so that a busy spell of the machine slows all alike


def related_numbers(rows, width):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(rows, width)) @ rng.normal(size=(width, width))).add_prefix("x")


def tables():
    """Training rows, and rows to score."""
    yield "KDD", kdd_like(TRAINING_ROWS, only_normal=True).to_pandas(), kdd_like(ROWS, seed=1).to_pandas()
    flows = pd.read_csv(data_folder() / "flows/cicids2017_cleaned_multiclass_sample.csv").drop(columns="Attack Type")
    yield "CICIDS2017", flows[::2], flows.sample(ROWS, replace=True, random_state=0, ignore_index=True)
    numbers = related_numbers(TRAINING_ROWS + 1_000_000, 6)
    yield "six numbers", numbers[:TRAINING_ROWS], numbers[TRAINING_ROWS:]


def in_turns(scorers, rows, repeats):
    """Each scorer's median over the rounds, of its best time in a round."""
    rounds = [[seconds(partial(score, rows), repeats) for score in scorers.values()] for _ in range(ROUNDS)]
    return dict(zip(scorers, np.median(rounds, axis=0), strict=True))


def from_frames():
    for table, train, test in tables():
        scorers = {
            "Isolation Forest": fit_forest(train).score_samples,
            "Detector": Detector(random_state=0).fit(train).anomaly_score,
            "DVAGMM": DVAGMM(epochs=5, random_state=0).fit(train).anomaly_score,
        }
        whole, one_row = in_turns(scorers, test, 1), in_turns(scorers, test[:1], 100)
        for name, time_taken in whole.items():
            lead = whole["Isolation Forest"] / time_taken
            yield table, name, f"{len(test) / time_taken:,.0f}", f"{lead:.1f}x", f"{one_row[name] * 1e3:.2f} ms"


def piped_row(model, lines):
    """The slowest answer, once the command has started."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    waits = []
    with subprocess.Popen([*ODDROW, "score", model, "-"], text=True, bufsize=1, **pipes) as command:
        for line in lines:
            start = time.perf_counter()
            command.stdin.write(line)
            for _ in range(1 if waits else 2):
                command.stdout.readline()
            waits.append(time.perf_counter() - start)
    return max(waits[1:])


def main(folder):
    print_table(("from a pandas DataFrame", "", "rows/s", "against the forest", "one row"), from_frames())
    fitting = seconds(partial(Detector(random_state=0).fit, related_numbers(10_000, 40)))
    print_table(("fit, 10,000 rows by 40 columns",), [(f"{fitting:.2f} s",)])

    train, everything = kdd_like(TRAINING_ROWS, only_normal=True).to_pandas(), kdd_like(ROWS, seed=1)
    forest, detector = fit_forest(train), Detector(random_state=0).fit(train)
    some = everything[:100_000].to_pandas()
    scoring = seconds(lambda: detector.anomaly_score(some))
    explaining = [seconds(lambda: detector.explain(some)), seconds(lambda: detector.reasons(some, only_flagged=False))]
    print_table(("explain / score", "reasons / score"), [[f"{one / scoring:.1f}x" for one in explaining]])

    everything.write_csv(source := folder / "in.csv")
    joblib.dump(forest, folder / "forest")
    detector.save(model := folder / "model")
    commands = {
        "pandas and Isolation Forest": [
            sys.executable,
            Path(__file__).with_name("forest.py"),
            folder / "forest",
            source,
        ],
        "oddrow score": [*ODDROW, "score", model, source, "-o"],
    }
    rounds = [[process(*command, folder / "out.csv") for command in commands.values()] for _ in range(ROUNDS)]
    usual = dict(zip(commands, np.median(rounds, axis=0), strict=True))
    peer = usual["pandas and Isolation Forest"][0]
    print_table(
        ("CSV to CSV, whole process", "seconds", "peak MB", "lead"),
        [(name, f"{wall:.2f}", f"{peak:,.0f}", f"{peer / wall:.1f}x") for name, (wall, peak) in usual.items()],
    )
    lines = everything[:100].write_csv(include_header=False).splitlines(keepends=True)
    helping = min(process(*ODDROW, "--help") for _ in range(5))[0]
    print_table(("slowest piped row", "--help"), [(f"{piped_row(model, lines) * 1e3:.0f} ms", f"{helping:.2f} s")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
