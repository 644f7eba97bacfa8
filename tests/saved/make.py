"""Saves small models in the present format, with what they must give. It never replaces a saved model.

Each folder has one table's `rows.csv`, the models fitted on rows like those, and `expected.json`. Only the
documented interface is used, so the script also runs against an earlier release: put its `src` on PYTHONPATH.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parent.parent))

from samples import NETWORKS, correlated, flows, logins, quick, sensors

from oddrow import DVAGMM, ComplementaryVAE, Detector, baselines, load, read_table
from oddrow.model.store import FORMAT

RATE = 0.1  # high, so that these short tables have rows on both sides of the threshold
ATTACKS = {"anomaly_label": ("flood", "leak")}
BLANKS = ["", "-", "--", "?", ".", "NA", "n/a", "N.A.", "#N/A", "<NA>", "NaN", "-nan", "NaT", "NULL", "\\N", "None"]


def in_python(kind, **settings):
    def fit(train, path):
        sizes = {"hidden_sizes": (6, 3)} if kind in NETWORKS else {}
        table = train if isinstance(train, np.ndarray) else read_table(train)
        labels = table["label"] if "label" in getattr(table, "columns", ()) else None
        rows = table if labels is None else table.drop("label")
        quick(kind, false_alarm_rate=RATE, **sizes | settings).fit(rows, labels).save(path)

    return fit


def by_command(*options):
    def fit(train, path):
        command = [sys.executable, "-m", "oddrow", "fit", train, *options, "--false-alarm-rate", RATE, "-o", path]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)

    return fit


def connections():
    """Every estimator, with each of its scores and scalings, and each way to use labels."""
    rows = flows(30, seed=1, attacks=6)
    rows[1, "service"], rows[2, "service"], rows[3, "bytes"], rows[4, "duration"] = "irc", None, None, 1e9
    labels = "--label", "label", "--normal", "normal"
    models = {
        "clean": in_python(Detector, assume_clean=True),
        "dirty": in_python(Detector),
        "labelled-clean": in_python(Detector, assume_clean=True, **ATTACKS),
        "labelled-dirty": in_python(Detector, **ATTACKS),
        "command-detector": by_command(*labels),
        "command-dvagmm": by_command(*labels, "--method", "dvagmm", "--epochs", 30),
        "dvagmm-soft": in_python(DVAGMM, scaling="soft"),
        "dvagmm-range": in_python(DVAGMM, scaling="range"),
        "csvae-elbo": in_python(ComplementaryVAE, **ATTACKS),
        "csvae-kl": in_python(ComplementaryVAE, scoring="kl", divergence="published", **ATTACKS),
        "csvae-reconstruction": in_python(ComplementaryVAE, scoring="reconstruction", **ATTACKS),
        "dsebm-reconstruction": in_python(baselines.DSEBM, scoring="reconstruction"),
    }
    models |= {name.lower(): in_python(getattr(baselines, name)) for name in baselines.__all__}
    return flows(160, attacks=6).write_csv(), rows.write_csv(), models


def matrix(width, count, models):
    """Columns without names. Rows leave the plane that training lay in by more and more."""
    rng = np.random.default_rng(width)
    rows = correlated(8, seed=1, width=width) + rng.normal(size=(8, width)) * np.geomspace(0.01, 3, 8)[:, None]
    names = [f"c{position + 1}" for position in range(width)]
    return correlated(count, width=width).round(2), pl.DataFrame(rows.round(2), names, orient="row").write_csv(), models


def wide():
    """More columns than the detector's local mixtures have directions."""
    return matrix(28, 60, {"detector": in_python(Detector, assume_clean=True)})


def very_wide():
    """Too wide to whiten, or for a full covariance in the explainer; so short that the networks soften it."""
    return matrix(260, 24, {"detector": in_python(Detector, assume_clean=True), "dvagmm": in_python(DVAGMM)})


def ledger_rows(count, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "booked": [f"2024-03-{1 + row % 28:02} 09:{row % 60:02}:00" for row in range(count)],
            "entry": np.arange(count) + 1000 * seed,
            "amount": [f"{size:,.2f} €".translate(str.maketrans(",.", ".,")) for size in rng.normal(900, 400, count)],
            "weight": [f"{weight:.1f} kg".replace(".", ",") for weight in rng.normal(12, 2, count)],
            "vendor": [f"Vendor {number}" for number in rng.permutation(np.arange(count) % 90)],
            "port": rng.choice(["80", "443", "8080"], count),
            "paid": rng.choice(["yes", "no"], count, p=[0.8, 0.2]),
            "share": [f"{share:.2f}".replace(".", ",") for share in rng.beta(0.1, 0.1, count)],
            "ratio": np.where(np.arange(count) % 20 == 7, "inf", rng.integers(2, 9, count).astype(str)),
            "version": "3",
        }
    )


def ledger():
    """Decimal commas, units, a timestamp, a counter, a constant, infinity, and more vendors than get a flag."""
    rows = ledger_rows(14, seed=1)
    rows[1, "amount"], rows[2, "amount"], rows[3, "weight"] = "48.000,50 €", "1.234 €", "120,5 kg"
    rows[4, "vendor"], rows[5, "port"], rows[6, "version"] = "Nobody", "22", "4"
    rows[8, "share"], rows[9, "share"], rows[10, "amount"], rows[11, "ratio"] = "7,5", "inf", "-1e300", "1e200"
    models = {
        "detector": by_command("--clean", "--rows-only"),
        "csvae": by_command("--method", "csvae", "--epochs", 20, "--rows-only"),
    }
    return ledger_rows(200, seed=0).write_csv(separator=";"), rows.write_csv(separator=";"), models


def spellings():
    """Each rule by which a cell's text is read: a change to one changes what these models give."""
    rng, count = np.random.default_rng(0), 90
    train = pl.DataFrame(
        {
            "price": [f"${price:.2f}" for price in rng.normal(20, 30, count)],
            "count": rng.integers(0, 2000, count),
            "kind": rng.choice(["tcp", "Web Mail", "80", "yes", "ShAd", "D", None], count).tolist(),
            "is_new": rng.choice(["true", "false"], count, p=[0.85, 0.15]),
        }
    )
    written = {
        "price": ["$12", "12", "-$12", "$-12", "($12)", "$12-", "$ 12", "$1,234.5", "€12", "12 kg", "$1.2k", "<$3"],
        "count": ["+7", " 7 ", "7e2", "(7)", "7-", "−7", "1 234", "1'234", "1,23,456", "７", "7%", "7k", ">900", "inf"],
        "kind": ["TCP", " Tcp ", "tcp.", "tCp", "WEB MAIL", "80.0", "080", "True", "y", "ShAd", "shad", "D", "d"],
        "is_new": ["True", "FALSE", "t", "F", "Yes", "no", "Y", "n", "1", "0", "2", "maybe", "on"],
    }
    usual = {"price": "$20.5", "count": "1000", "kind": "tcp", "is_new": "true"}
    rows = [usual | {name: cell} for name, cells in written.items() for cell in cells]
    rows += [usual | {"kind": blank} for blank in [*BLANKS, "(empty)", "nil", "missing"]]
    rows += [usual | {name: "n/a"} for name in usual]
    return train.write_csv(), pl.DataFrame(rows).write_csv(), {"pae": in_python(baselines.PAE)}


def categories():
    """No numbers at all."""

    def visits(count, seed):
        rng = np.random.default_rng(seed)
        ward = rng.choice(["north", "south", "east"], count)
        shift = np.where(ward == "north", "night", rng.choice(["day", "late"], count))
        return pl.DataFrame({"ward": ward, "shift": shift})

    rows = pl.concat([visits(6, seed=1), pl.DataFrame({"ward": ["north", "west"], "shift": ["day", "day"]})])
    return visits(130, seed=0).write_csv(), rows.write_csv(), {"detector": in_python(Detector)}


def requests():
    """Times in many spellings, their gap, text, lists, durations, a misspelling, and amounts by their group."""

    def table(count, seed):
        rng = np.random.default_rng(seed)
        start = 1.7e9 // 86_400 * 86_400 + 86_400 * rng.integers(0, 40, count) + rng.integers(30_000, 60_000, count)
        site = rng.choice(["northern", "southern"], count)
        columns = {
            "opened": pl.from_epoch(pl.Series(start.astype(int))).dt.to_string("%d/%m/%Y %H:%M:%S"),
            "closed_at": (start + rng.integers(600, 4000, count)).astype(int).astype(str),
            "site": site,
            "size": [f"{size:.1f} KB" for size in np.where(site == "northern", 20, 900) * rng.lognormal(0, 0.1, count)],
            "wait": [f"{minutes}m {minutes * 7 % 60}s" for minutes in rng.integers(1, 50, count)],
            "path": [f"/{rng.choice(['shop', 'help'])}/item?id={number}" for number in rng.integers(0, 9999, count)],
            "tags": [
                json.dumps(rng.permutation(["red", "green", "blue"])[:size].tolist())
                for size in rng.integers(0, 3, count)
            ],
        }
        return pl.DataFrame(columns)

    written = {
        "opened": [
            "2023-11-20T10:00:00+01:00",
            "Mon, 20 Nov 2023 09:00:00 GMT",
            "20/Nov/2023:04:00:00 -0500",
            "20231120",
        ],
        "closed_at": ["1700470800000", "20/11/23 3:00 AM", "1900-01-01", "Nov 2023", "soon", ""],
        "site": ["nothern", "Southren", "eastern"],
        "size": ["1.5 MB", "<20 KB", "-999", "400 KB"],
        "wait": ["PT2H", "3 days 01:00:00", "90"],
        "path": ["/../../etc/passwd", "/shop/item?id=" + "9" * 80, ""],
        "tags": ["red,blue", "['blue', 'red']", "[]", "pink"],
    }
    usual = table(1, seed=1).row(0, named=True)
    rows = pl.DataFrame([usual] + [usual | {name: cell} for name, cells in written.items() for cell in cells])
    return table(200, seed=0).write_csv(), rows.write_csv(), {"detector": in_python(Detector)}


def log():
    """Events in time, with an attack among the rows."""
    rows = logins(seed=1, day=1, attack=True).drop("label")
    start = rows["user"].index_of("try0") - 10
    return logins(300).drop("label").write_csv(), rows[start : start + 40].write_csv(), {"detector": by_command()}


def series():
    """Two machines with a daily rhythm, and a stuck sensor among the rows."""
    rows = sensors(25, seed=1, start=500).with_columns(current=12.0)
    return sensors(500).write_csv(), rows.write_csv(), {"detector": by_command()}


def results_of(path):
    model, rows = load(path), read_table(path.parent / "rows.csv")
    blame = model.explain(rows).to_numpy()

    def rounded(values):
        return [float(f"{value:.7g}") for value in values]

    return {
        "scores": rounded(model.anomaly_score(rows)),
        "p_values": rounded(model.p_value(rows)),
        "verdicts": model.predict(rows).tolist(),
        "blame": rounded(blame.sum(axis=1)),
        "blamed": blame.argmax(axis=1)[-3:].tolist(),
    }


def record(folder):
    """Add what `expected.json` lacks. Figures that it has stay as they are."""
    file = folder / "expected.json"
    known = json.loads(file.read_text()) if file.exists() else {}
    lines = [
        f"{json.dumps(path.stem)}: {json.dumps(results_of(path) | known.get(path.stem, {}))}"
        for path in sorted(folder.glob("*.oddrow"))
    ]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(root, scratch):
    for table in (connections, wide, very_wide, ledger, spellings, categories, requests, log, series):
        folder = root / table.__name__.replace("_", "-")
        if folder.exists():
            continue
        folder.mkdir(parents=True)
        train, rows, models = table()
        (folder / "rows.csv").write_text(rows, "utf-8")
        if isinstance(train, str):
            scratch.write_text(train, "utf-8")
            train = scratch
        for name, fit in models.items():
            fit(train, folder / f"{name}.oddrow")
    for rows in root.rglob("rows.csv"):
        record(rows.parent)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(__file__).parent / f"format-{FORMAT}", Path(temporary, "train.csv"))
