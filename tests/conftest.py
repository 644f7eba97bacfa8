import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from samples import flows, two_folds

from oddrow.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Most tests compile a network only to train it for a moment. The processes that they start inherit this.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"


@pytest.fixture(scope="module")
def full_compilation():
    """As users have it, for the tests of training itself."""
    import jax

    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()
    yield
    jax.config.update("jax_disable_most_optimizations", True)
    jax.clear_caches()


@pytest.fixture
def few_folds():
    with two_folds():
        yield


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Exit 2, and one line that holds each of the words."""
        assert self.status == 2, self.err
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err


@pytest.fixture
def oddrow(capfd, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, check=True):
        capfd.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        outcome = Outcome(status, *capfd.readouterr())
        assert status == 0 or not check, outcome.err
        return outcome

    return run


@pytest.fixture
def start():
    """Starts the command as a process of its own."""
    processes = []

    def launch(*arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen([sys.executable, "-m", "oddrow", *map(str, arguments)], **pipes | options))
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.__exit__(None, None, None)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with train.csv, test.csv and the default model of the first, flows.oddrow."""
    folder = tmp_path_factory.mktemp("trained")
    flows(1500).write_csv(folder / "train.csv")
    flows(400, seed=1, attacks=20).write_csv(folder / "test.csv")
    labels = ["--label", "label", "--normal", "normal"]
    assert main(["fit", str(folder / "train.csv"), *labels, "-o", str(folder / "flows.oddrow")]) == 0
    return folder


@pytest.fixture(scope="session")
def data():
    if "ODDROW_DATA" not in os.environ:
        pytest.skip("ODDROW_DATA does not name a folder of real data")
    return Path(os.environ["ODDROW_DATA"]).resolve()
