"""Attacks planted in raw logs are the first incidents of a default scan."""

from datetime import UTC, datetime

import polars as pl
import pytest
import raw_logs
from test_reading import save

LOGS = {
    "auth": (raw_logs.auth_log, "source", {raw_logs.GUESSER}),
    "access": (raw_logs.access_log, "client", {raw_logs.CRAWLER, raw_logs.INJECTOR}),
    "eve": (raw_logs.eve_log, "src_ip", {raw_logs.SCANNER}),
    "pairs": (raw_logs.pairs_log, "src", {raw_logs.SCANNER}),
}


@pytest.mark.parametrize("name", LOGS)
def test_the_attacks_come_first(name, oddrow, tmp_path):
    make, actor, attackers = LOGS[name]
    text = save(tmp_path / "log", make(seed=1)).read_text()
    assert f"by '{actor}'" in oddrow("scan", "log", "-o", "out.parquet").err
    rows = pl.read_parquet("out.parquet")
    assert rows.height == text.count("\n")
    assert set(rows.filter(pl.col("incident") <= len(attackers))[actor]) == attackers
    assert rows.filter(~pl.col(actor).is_in(attackers).fill_null(False))["is_anomaly"].mean() < 0.02


def test_syslog_keeps_its_order_over_new_year(oddrow, tmp_path):
    save(tmp_path / "log", raw_logs.auth_log(start=datetime(2023, 12, 31, tzinfo=UTC), days=2))
    oddrow("fit", "log", "-o", "model")
    oddrow("score", "model", "log", "--incidents", "found.parquet", "-o", "out.csv")
    starts = pl.read_parquet("found.parquet")["from"]
    assert set(starts.dt.month()) == {12, 1}
    assert (starts.max() - starts.min()).days < 2


def test_a_syslog_without_logins_is_followed_by_host_and_program(oddrow, tmp_path):
    save(tmp_path / "log", raw_logs.auth_log(60).replace("sshd[", "app["))
    assert "by 'host', 'program'" in oddrow("scan", "log").err
