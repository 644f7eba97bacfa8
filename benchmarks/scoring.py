"""Scoring speed beside Isolation Forest and nearest neighbours, on distinct KDD-like rows."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from common import ODDROW, kdd_like, print_table, process, seconds
from forest import encoder, fit_forest
from sklearn.neighbors import NearestNeighbors

from oddrow import DVAGMM, Detector

ROWS, TRAINING_ROWS = 494_021, 97_278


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
    normal, everything = kdd_like(TRAINING_ROWS, only_normal=True), kdd_like(ROWS, seed=1)
    train, test = normal.to_pandas(), everything.to_pandas()
    forest, detector = fit_forest(train), Detector(random_state=0).fit(train)
    encode = encoder().fit(train).transform
    neighbours = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(encode(train))
    scorers = {
        "Isolation Forest": forest.score_samples,
        "Detector": detector.anomaly_score,
        "Detector, clean": Detector(assume_clean=True, random_state=0).fit(train).anomaly_score,
        "DVAGMM": DVAGMM(epochs=5, random_state=0).fit(train).anomaly_score,
        "nearest neighbours": lambda rows: neighbours.kneighbors(encode(rows)),
    }
    rates, one_row, one = {}, {}, test[:1]
    for name, score in scorers.items():
        rows = test[:10_000] if name == "nearest neighbours" else test
        rates[name] = len(rows) / seconds(lambda: score(rows))  # noqa: B023
        one_row[name] = np.median([seconds(lambda: score(one), 1) for _ in range(200)])  # noqa: B023
    print_table(
        ("from a pandas DataFrame", "rows/s", "against the forest", "against neighbours", "one row"),
        [
            (
                name,
                f"{rate:,.0f}",
                f"{rate / rates['Isolation Forest']:.2f}x",
                f"{rate / rates['nearest neighbours']:.0f}x",
                f"{one_row[name] * 1e3:.2f} ms",
            )
            for name, rate in rates.items()
        ],
    )
    some = test[:100_000]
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
    best = {name: min(process(*command, folder / "out.csv") for _ in range(3)) for name, command in commands.items()}
    peer = best["pandas and Isolation Forest"][0]
    print_table(
        ("CSV to CSV, whole process", "seconds", "peak MB", "lead"),
        [(name, f"{wall:.2f}", f"{peak:,.0f}", f"{peer / wall:.1f}x") for name, (wall, peak) in best.items()],
    )
    lines = everything[:100].write_csv(include_header=False).splitlines(keepends=True)
    helping = min(process(*ODDROW, "--help") for _ in range(5))[0]
    print_table(("slowest piped row", "--help"), [(f"{piped_row(model, lines) * 1e3:.0f} ms", f"{helping:.2f} s")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
