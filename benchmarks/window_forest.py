"""The peer for logs: counts and fan-out in three windows, and an Isolation Forest.

Usage: window_forest.py fit|score MODEL conn.log [OUT.csv]
"""

import sys

import joblib
import numpy as np
import polars as pl

HOSTS, SPANS = ("id.orig_h", "id.resp_h"), ("1m", "1h", "1d")


def read(path):
    with open(path) as file:  # noqa: PTH123
        names = next(line for line in file if line.startswith("#fields")).split()[1:]
    return pl.read_csv(path, separator="\t", comment_prefix="#", has_header=False, new_columns=names, null_values="-")


def features(log, counts):
    """The row, with text as the log of its count in training; each host's windows; amounts against its mean."""
    numbers = log.drop("ts").select(pl.selectors.numeric().cast(pl.Float64).arcsinh().fill_null(-1))
    texts = [log[name].replace_strict(known[name], known["count"], default=0).log1p() for name, known in counts.items()]
    frame = log.select(*HOSTS, time=pl.from_epoch((pl.col("ts") * 1e6).cast(pl.Int64), "us"), one=1)
    windows = []
    for host, other in (HOSTS, HOSTS[::-1]):
        for span in SPANS:
            windows.append(pl.col("one").rolling_sum_by("time", span).over(host).alias(f"rows {host} {span}"))
            windows.append(
                pl.col(other).n_unique().over(host, pl.col("time").dt.truncate(span)).alias(f"{host} {span}")
            )
    own = numbers.select((pl.all() - pl.all().cum_sum() / pl.all().cum_count()).over(pl.lit(log[HOSTS[0]])))
    parts = numbers, pl.DataFrame(texts), frame.select(windows).select(pl.all().log1p()), own
    return np.concatenate([part.cast(pl.Float32).to_numpy() for part in parts], axis=1)


def text_counts(log):
    return {name: log[name].drop_nulls().value_counts() for name in ("proto", "service", "conn_state", "history")}


if __name__ == "__main__":
    job, model, source, *target = sys.argv[1:]
    log = read(source)
    if job == "fit":
        from sklearn.ensemble import IsolationForest

        counts = text_counts(log)
        joblib.dump((IsolationForest(random_state=0).fit(features(log, counts)), counts), model)
    else:
        forest, counts = joblib.load(model)
        margins = forest.decision_function(features(log, counts))
        log.with_columns(anomaly_score=-margins, is_anomaly=margins < 0).write_csv(target[0])
