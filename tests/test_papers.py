import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import polars as pl
import pooch
import pytest

from oddrow import InputError
from oddrow.papers import comparison, complement, datasets
from oddrow.papers.trials import Schedule, Trial, run_all


def test_a_download_is_checked_and_cached(tmp_path, monkeypatch):
    (tmp_path / "served").write_bytes(b"rows")
    monkeypatch.delenv("ODDROW_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, checksum = (f"http://127.0.0.1:{server.server_port}/served", hashlib.sha256(b"rows").hexdigest())
        sources = {
            "a/good": (address, checksum),
            "a/changed": (address, "0" * 64),
            "a/gone": (f"{address}-not", checksum),
        }
        monkeypatch.setattr(datasets, "SOURCES", sources)
        assert datasets.fetch("a/good").read_bytes() == b"rows"
        for name, cause in (("a/changed", "checksum"), ("a/gone", "download failed")):
            with pytest.raises(InputError, match=f"{cause}.*ODDROW_DATA"):
                datasets.fetch(name)
        server.shutdown()
    assert list((tmp_path / "cache/a").iterdir()) == [datasets.fetch("a/good")]


def test_an_interrupted_experiment_resumes(tmp_path):
    measured = []

    def measure(run):
        measured.append(run)
        if measured == [0, 1, 2]:
            raise KeyboardInterrupt
        return {"f1": run / 10}

    trials = [Trial("set", "1%", "method", run, partial(measure, run)) for run in range(4)]
    with pytest.raises(KeyboardInterrupt):
        run_all(trials, Schedule(), tmp_path / "runs.csv")
    assert run_all(trials, Schedule(), tmp_path / "runs.csv")["f1"].to_list() == [0, 0.1, 0.2, 0.3]
    run_all(trials[:1], Schedule(epochs=5), tmp_path / "runs.csv")
    assert measured == [0, 1, 2, 2, 3, 0]


@pytest.mark.usefixtures("data")
def test_the_splits_are_the_papers():
    for name, rows, share in (("KDDCUP", 494_021, 0.197), ("KDDCUP-Rev", 121_597, 0.2), ("Thyroid", 3772, 0.025)):
        train, test = comparison.split(name, 0.0, Schedule(), run=0)
        assert (len(test.labels), train.labels.sum()) == (rows // 2, 0)
        assert test.labels.mean() == pytest.approx(share, abs=0.007)
    assert comparison.split("KDDCUP", 0.05, Schedule(), 0)[0].labels.sum() == pytest.approx(0.05 * 97_278 / 2, rel=0.02)
    train, tests = complement.split(("MNIST", "123/456/789"), Schedule(), run=0)
    assert train.labels.sum() == 100
    assert [set(test.labels) for test in tests] == [{1, 2, 3}, {4, 5, 6}, {7, 8, 9}]


@pytest.mark.usefixtures("data")
def test_dvagmm_beats_the_published_figure_and_its_control_on_thyroid(oddrow):
    printed = oddrow(
        "reproduce", "comparison", "--sets", "thyroid", "--methods", "DVAGMM-default", "untrained", "--runs", 4
    ).out
    trained, control = pl.read_csv("oddrow-results/comparison.csv")["f1"]
    assert "0.4951" in printed
    assert trained > max(0.4951, control)
    assert Path("oddrow-results/dvagmm-latent.png").stat().st_size > 10_000


@pytest.mark.usefixtures("data")
@pytest.mark.usefixtures("full_compilation")
def test_the_other_experiments_run(oddrow):
    oddrow("reproduce", "contamination", "--quick", "--runs", 1, "--methods", "Detector")
    oddrow("reproduce", "complement", "--quick", "--runs", 1, "--sets", "KDD", "--methods", "complementary")
    assert pl.read_csv("oddrow-results/contamination.csv")["f1"].min() > 0.7
    assert pl.read_csv("oddrow-results/complement.csv")["seen_auroc"].min() > 0.95
    assert len(list(Path("oddrow-results").glob("*.png"))) == 3
