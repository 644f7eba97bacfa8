"""The peer: a pandas and scikit-learn Isolation Forest script. Usage: forest.py MODEL IN.csv OUT.csv"""

import sys

import joblib
import pandas as pd


def fit_forest(table, seed=0):
    from sklearn.ensemble import IsolationForest
    from sklearn.pipeline import make_pipeline

    return make_pipeline(encoder(), IsolationForest(random_state=seed)).fit(table)


def encoder():
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    return make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False))


if __name__ == "__main__":
    model, source, target = sys.argv[1:]
    rows = pd.read_csv(source)
    margins = joblib.load(model).decision_function(rows)
    rows.assign(anomaly_score=-margins, is_anomaly=margins < 0).to_csv(target, index=False)
