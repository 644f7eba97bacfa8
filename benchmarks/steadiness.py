"""How much of the oddest 1% of a scan stays the same when the seed changes."""

import warnings
from functools import reduce

import numpy as np
from common import data_folder, print_table

import oddrow

SEEDS, TOP = (0, 1, 2), 0.01
# Each file's labels, and the columns that give them away.
FILES = {
    "flows/iot23_conn.log.labeled": ["label", "detailed-label"],
    "flows/cicids2017_webattacks_raw_sample.csv": ["Label"],
    "flows/cicids2017_cleaned_multiclass_sample.csv": ["Attack Type"],
    "nsl-kdd/KDDTest+.txt.gz": ["c42", "c43"],
    "tables/sick.arff": ["Class"],
    "tables/arrhythmia.data": ["c280"],
    "tables/bank-additional.csv": ["y"],
    "tables/ai4i2020.xlsx": ["Machine failure", "TWF", "HDF", "PWF", "OSF", "RNF"],
    "everyday/purchases.csv.gz": [],
    "everyday/loans.csv.gz": [],
}


def oddest_rows(table, seed):
    scores = oddrow.scan(table, random_state=seed)["anomaly_score"].to_numpy()
    return np.argsort(-scores, kind="stable")[: round(TOP * len(table))]


def results():
    for name, labels in FILES.items():
        table = oddrow.read_table(data_folder() / name)
        table = table.drop(column for column in table.columns if column.strip() in labels)
        tops = [oddest_rows(table, seed) for seed in SEEDS]
        yield name, len(table), len(reduce(np.intersect1d, tops)) / len(tops[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = list(results())
    rows = [(name, f"{count:,}", f"{share:.0%}") for name, count, share in found]
    print_table(
        ("file", "rows", "in every seed's top 1%"), [*rows, ("mean", "", f"{np.mean([r[2] for r in found]):.0%}")]
    )
