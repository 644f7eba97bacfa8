"""The complementary VAE's divergences and scores, with ten labels, on the open setting's tables."""

import warnings
from dataclasses import replace

import msgspec
import pandas as pd
from cases import cases
from common import print_table
from quality import measure

from oddrow import ComplementaryVAE
from oddrow.methods.csvae import DIVERGENCES, SCORINGS


def results():
    for case in (case for case in cases("open") if case.seed == 0):
        for divergence in DIVERGENCES:
            estimator = ComplementaryVAE(
                anomaly_label=True, divergence=divergence, epochs=20, batch_size=256, random_state=0
            )
            model = estimator.fit(case.train, case.is_labelled).fitted_model()
            for scoring, weights in SCORINGS.items():  # the score is chosen after training, so one fit serves all
                scorer = replace(model.scorer, params=msgspec.structs.replace(model.scorer.params, scoring=weights))
                score = replace(model, scorer=scorer).anomaly_score
                yield {"divergence": divergence, "scoring": scoring} | measure(lambda _: score, case)  # noqa: B023


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    means = pd.DataFrame(results()).groupby(["divergence", "scoring", "table"]).mean()
    both = means.apply(lambda row: f"{row['first']:.1f} / {row['second']:.1f}", axis=1).unstack()
    print_table((*both.index.names, *both.columns), [(*key, *row) for key, *row in both.itertuples()])
