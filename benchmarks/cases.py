"""The splits on which detection quality is measured. docs/detector.md describes the four settings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from common import data_folder

from oddrow import read_table
from oddrow.papers import datasets

SEEDS, LABELS = (0, 1), 10
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 10_000, 20_000
NSL_FAMILIES = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
    "normal": "normal",
}


@dataclass
class Case:
    """`tests` maps the name of a group of test rows to them: 'normal', and one or more kinds of anomaly."""

    table: str
    seed: int
    train: pd.DataFrame
    is_labelled: np.ndarray
    is_clean: bool
    tests: dict[str, pd.DataFrame]
    seen: str | None = None
    is_anomaly: np.ndarray | None = None  # of each training row, which only a stand-in for an analyst may look at


def labelled_tables(corpus):
    for path in sorted(data_folder().glob(f"{corpus}/*.npz")):
        with np.load(path) as arrays:
            yield path.stem, pd.DataFrame(arrays["X"].astype(float)).add_prefix("x"), arrays["y"] == 1


def cases(setting, corpus="adbench"):
    return open_cases() if setting == "open" else split_cases(setting, corpus)


def split_cases(setting, corpus):
    for name, rows, is_anomaly in labelled_tables(corpus):
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            normal, odd = rng.permutation(np.flatnonzero(~is_anomaly)), rng.permutation(np.flatnonzero(is_anomaly))
            normal_train, normal_test = np.split(normal, [len(normal) // 2])
            odd_train, odd_test = np.split(odd, [0 if setting == "clean" else len(odd) // 2])
            labelled = odd_train[: LABELS * (setting == "few")]
            train = np.union1d(np.concatenate(capped(normal_train, odd_train, MOST_TRAINING_ROWS, 1)), labelled)
            normal_test, odd_test = capped(normal_test, odd_test, MOST_TEST_ROWS, 5)
            tests = {"normal": rows.iloc[normal_test], "anomaly": rows.iloc[odd_test]}
            is_labelled, is_clean = np.isin(train, labelled), setting == "clean"
            yield Case(name, seed, rows.iloc[train], is_labelled, is_clean, tests, is_anomaly=is_anomaly[train])


def capped(normal, odd, most, fewest_odd):
    kept = min(most / (len(normal) + len(odd)), 1)
    return normal[: int(kept * len(normal))], odd[: max(int(kept * len(odd)), fewest_odd)]


def open_cases():
    for name, rows, kinds, published_split in tables_with_families():
        families = sorted(set(kinds) - {"normal"})
        for seen in families:
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                in_train = rng.random(len(rows)) < 0.5 if published_split is None else published_split
                labelled = rng.permutation(np.flatnonzero(in_train & (kinds == seen)))[:LABELS]
                normal = rng.permutation(np.flatnonzero(in_train & (kinds == "normal")))[:MOST_TRAINING_ROWS]
                train = rng.permutation(np.r_[normal, labelled])
                tests = {
                    kind: rows.iloc[rng.permutation(np.flatnonzero(~in_train & (kinds == kind)))[:most]]
                    for kind, most in ({"normal": 5000} | dict.fromkeys(families, 1000)).items()
                }
                yield Case(name, seed, rows.iloc[train], np.isin(train, labelled), True, tests, seen)


def tables_with_families():
    parts = [
        read_table(data_folder() / "nsl-kdd" / name).to_pandas()
        for name in ("KDDTrain+_20Percent.txt.gz", "KDDTest+.txt.gz")
    ]
    rows = pd.concat(parts, ignore_index=True)
    family = {attack: name for name, attacks in NSL_FAMILIES.items() for attack in attacks.split()}
    kinds = rows["c42"].map(family).fillna("r2l").to_numpy(str)
    yield "nsl-kdd", rows.drop(columns=["c42", "c43"]), kinds, np.arange(len(rows)) < len(parts[0])

    pixels, digits = datasets.mnist("t10k")
    yield "mnist", pixels.to_pandas(), np.array(["0", "normal", "4-6", "7-9"])[(digits + 2) // 3], None

    rows = pd.read_csv(data_folder() / "flows/cicids2017_cleaned_multiclass_sample.csv")
    rows = rows.groupby("Attack Type").filter(lambda family: len(family) >= 30)
    yield "cicids2017", rows, rows.pop("Attack Type").replace("Normal Traffic", "normal").to_numpy(str), None
