"""The complementary VAE beside the plain one, with MNIST's digits grouped at random."""

import warnings

import numpy as np
from common import print_table
from sklearn.metrics import roc_auc_score

from oddrow import ComplementaryVAE
from oddrow.baselines import VAE
from oddrow.papers import datasets
from oddrow.papers.complement import LABELS

GROUPINGS = 6


def seen_and_unseen(model, groups):
    test = datasets.mnist("t10k")
    scores = model.anomaly_score(test.rows)
    for anomalous in groups[1:]:
        is_used = np.isin(test.labels, [*groups[0], *anomalous])
        yield roc_auc_score(np.isin(test.labels[is_used], anomalous), scores[is_used])


def results():
    train = datasets.mnist("train")
    for seed in range(GROUPINGS):
        rng = np.random.default_rng(seed)
        groups = np.sort(rng.permutation(10)[:9].reshape(3, 3))
        normal, seen = (np.flatnonzero(np.isin(train.labels, digits)) for digits in groups[:2])
        chosen = np.r_[normal, rng.choice(seen, LABELS, replace=False)]
        rows, is_labelled = train.rows[chosen], np.arange(len(chosen)) >= len(normal)
        models = (kind(anomaly_label=True, random_state=seed, verbose=False) for kind in (VAE, ComplementaryVAE))
        plain, taught = (list(seen_and_unseen(model.fit(rows, is_labelled), groups)) for model in models)
        name = "/".join("".join(map(str, digits)) for digits in groups)
        both = ("{:.3f} / {:.3f}".format(*figures) for figures in (plain, taught))
        yield name, *both, f"{(1 - taught[0]) / (1 - plain[0]):.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(("normal/seen/unseen", "VAE", "complementary", "share of the error left, seen"), results())
