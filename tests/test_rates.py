"""The false-alarm rate on generated tables that mix every kind of column."""

import numpy as np
import pytest
from mixed import mixed_table
from samples import quick

from oddrow import Detector


@pytest.mark.parametrize(("assume_clean", "highest_mean", "highest"), [(True, 0.015, 0.025), (False, 0.02, 0.03)])
def test_fresh_rows_of_mixed_tables_are_flagged_at_the_rate(assume_clean, highest_mean, highest):
    rates = []
    for design, rows in enumerate([600, 1500, 5000, 6000, 8000, 12_000], 50):
        model = quick(Detector, assume_clean=assume_clean).fit(mixed_table(design, rows, seed=0))
        rates.append(np.mean(model.predict(mixed_table(design, 4000, seed=1)) == -1))
    assert 0.005 < np.mean(rates) < highest_mean
    assert max(rates) < highest


@pytest.mark.parametrize(
    "step", [lambda rng, rows: 1.0, lambda rng, rows: rng.lognormal(4, 1, rows)], ids=["flag", "amount"]
)
def test_a_column_that_is_seldom_set_is_no_crowd_of_anomalies(step):
    def table(rows, seed):
        rng = np.random.default_rng(seed)
        return np.c_[rng.normal(size=(rows, 2)), (rng.random(rows) < 0.06) * step(rng, rows)]

    assert np.mean(quick(Detector).fit(table(2000, 0)).predict(table(5000, 1)) == -1) < 0.03
