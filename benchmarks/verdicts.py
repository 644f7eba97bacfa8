"""What 30 verdicts add to average precision on unseen rows, with the true labels standing in for the analyst.

The training rows of each unlabelled split are scanned and reviewed. Then come one refit, and the test rows.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from common import print_table
from sklearn.metrics import average_precision_score

import oddrow
from oddrow.api.model import runner_of
from oddrow.engine import fitting
from oddrow.triage.review.choosing import Candidates
from oddrow.triage.review.docket import Docket
from oddrow.triage.review.standing import Standing
from oddrow.triage.verdicts.file import VerdictFile
from oddrow.triage.verdicts.making import verdict_on

VERDICTS = 30


def next_to_judge(docket, candidates, verdicts, turn):
    """The first row of the page's list."""
    return Standing(docket, verdicts).next_rows(candidates, np.ones(len(docket.scores), bool), 1)


def highest_score(docket, candidates, verdicts, turn):
    return np.argsort(-docket.scores, kind="stable")[turn : turn + 1]


def average_precisions(train, is_anomaly, test, is_test_anomaly):
    """Without verdicts, with those on the highest scores, and with those that the page asks for."""
    detector = oddrow.Detector(random_state=0, verbose=False)
    scanned, models = fitting.scan(runner_of(train), detector.request()), [detector.fit(train)]
    with tempfile.TemporaryDirectory() as folder:
        docket = Docket.of(scanned, runner_of(train), VerdictFile(Path(folder, "none")).read())
        candidates, truth = Candidates.of(docket), is_anomaly[docket.rows.about["number"]]
        for choose in (highest_score, next_to_judge):
            file = VerdictFile(Path(folder, choose.__name__))
            for turn in range(VERDICTS):
                for row in choose(docket, candidates, file.read(), turn):
                    kind = "anomaly" if truth[row] else "normal"
                    file.add(verdict_on(scanned, docket.index, np.array([row]), kind))
            models.append(oddrow.refit(scanned, train, verdicts=file.path))
    return [100 * average_precision_score(is_test_anomaly, model.anomaly_score(test)) for model in models]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", choices=("adbench", "oddbench", "tuning"), default="adbench")
    corpus = parser.parse_args().corpus
    warnings.simplefilter("ignore", oddrow.OddrowWarning)
    results = []
    for case in cases.cases("dirty", corpus):
        is_test_anomaly = np.repeat([False, True], list(map(len, case.tests.values())))
        figures = average_precisions(case.train, case.is_anomaly, pd.concat(case.tests.values()), is_test_anomaly)
        results.append((case.table, *figures))
    means = pd.DataFrame(results).groupby(0).mean()
    means.loc["mean"] = means.mean()
    print_table(("table", "no verdicts", "highest scores", "next to judge"), means.round(1).itertuples())


if __name__ == "__main__":
    main()
