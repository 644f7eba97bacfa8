"""Learn the weights with which Detector blends its members' votes, from the tuning tables alone.

It prints figures from tables that the weights were not learnt on, then learns from all and writes weights.json.
"""

import argparse
import json
import re
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.resources import files
from itertools import product
from multiprocessing import get_context
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from common import print_table
from sklearn.metrics import average_precision_score, roc_auc_score
from tuning import lessons, sources

from oddrow import Detector
from oddrow.api.model import runner_of
from oddrow.engine.preparing import decide_schema, prepare
from oddrow.engine.sampling import Advice, Sample, merge
from oddrow.engine.scoring import encoded
from oddrow.methods.detector.blend import Blend, setting_of
from oddrow.methods.detector.counts import CELL_SIGNS
from oddrow.methods.detector.labelled import LABELLED_VOTES
from oddrow.methods.detector.members import VOTES
from oddrow.methods.detector.recipe import DetectorRecipe
from oddrow.methods.detector.settings import BENDS
from oddrow.tables.memory import MemoryTable
from oddrow.threads import serial_blas

# How much each kind of anomaly counts. The last two keep the blend awake to what the tuning tables seldom hold.
SHARES = {"real": 1.0, "unseen": 1.0, "planted": 0.2, "made up": 0.6}
# With labels the user has said which rows should come first.
SHARES_WITH_LABELS = SHARES | {"planted": 0.08, "made up": 0.4}
SPLITS = 2  # of each table
STEPS, RATE, PENALTY = 1000, 0.05, 1e-4
TABLES_IN_STEP, NORMAL_IN_STEP, ODD_IN_STEP = 32, 256, 24
# The loss is the share of normal rows that outscore an anomaly, plus its logarithm, which minds the top of the list.
TOP_WEIGHT, TOP_FLOOR = 0.6, 0.005
FOLDS = 3
GROUPS = (*CELL_SIGNS, "pair", "values,", "ranks,", "centre", "nearest", "core", "line", "trees")


class Ballot(NamedTuple):
    """The votes on one table's normal rows, and on one kind of its anomalies."""

    table: int
    kind: str
    odds: float
    normal: np.ndarray
    odd: np.ndarray


class Unblended(DetectorRecipe):
    def blend(self, is_clean, has_labels):
        return Blend.of(np.ones((len(BENDS) + 1, len(names_of(has_labels))), np.float32))


def names_of(has_labels):
    return VOTES + LABELLED_VOTES if has_labels else VOTES


def voter(lesson, is_clean, rng):
    """One fit, by the same steps as a user's, without the folds that set the threshold."""
    request = replace(Detector(anomaly_label=True).request(), recipe=Unblended(assume_clean=is_clean))
    rows = np.r_[lesson.ordinary, lesson.labelled]
    runner = runner_of(rows, np.arange(len(rows)) >= len(lesson.ordinary))
    sample = runner.merged(partial(Sample.of, request=request, advice=Advice()), merge)
    job = prepare(sample, request, decide_schema(sample, request, for_own_rows=False), for_own_rows=False)
    scorer = job.fit(np.arange(len(job.features)), rng).scorer

    def votes(table):
        _, features = encoded(job.schema, next(MemoryTable(table).chunks()))
        return scorer.measure(lambda inputs: scorer.params.votes(scorer.params.columns(inputs)), features)

    return votes


def ballots_of(is_clean, has_labels, table, path):
    warnings.simplefilter("ignore")
    rng, ballots = np.random.default_rng(table), []
    with serial_blas():
        for lesson in (one for _ in range(SPLITS) for one in lessons(path, is_clean, has_labels, rng)):
            if not np.ptp(lesson.ordinary, axis=0).any():  # a short stretch of a table with few distinct rows
                continue
            votes = voter(lesson, is_clean, rng)
            normal = votes(lesson.tests.pop("normal"))
            ballots += [Ballot(table, kind, lesson.odds, normal, votes(rows)) for kind, rows in lesson.tests.items()]
    return ballots


def learn(ballots, is_used):
    """The slopes of the product's own `Blend`, trained under JAX; (stretches, votes)."""
    rng, optimiser = np.random.default_rng(0), optax.adam(optax.cosine_decay_schedule(RATE, STEPS))

    def loss(slopes, votes):
        scores = Blend.of(jnp.abs(slopes) * is_used)(votes.reshape(-1, len(is_used))).reshape(len(votes), -1)
        normal, odd = scores[:, None, :NORMAL_IN_STEP], scores[:, NORMAL_IN_STEP:, None]
        outscored = jax.nn.sigmoid(normal - odd).mean(axis=2)
        return (outscored + TOP_WEIGHT * jnp.log(outscored + TOP_FLOOR)).mean() + PENALTY * jnp.abs(slopes).sum()

    @jax.jit
    def step(slopes, state, votes):
        updates, state = optimiser.update(jax.grad(loss)(slopes, votes), state)
        return optax.apply_updates(slopes, updates), state

    def some(rows, count):
        return rows[rng.integers(len(rows), size=count)]

    kinds, slopes = [ballot.kind for ballot in ballots], jnp.full((len(BENDS) + 1, len(is_used)), 0.25)
    state, counts = optimiser.init(slopes), Counter(kinds)
    of_kinds = SHARES if len(is_used) == len(VOTES) else SHARES_WITH_LABELS
    shares = np.array([of_kinds[kind] / counts[kind] for kind in kinds])
    for chosen in rng.choice(len(ballots), (STEPS, TABLES_IN_STEP), p=shares / shares.sum()):
        votes = [np.r_[some(ballots[at].normal, NORMAL_IN_STEP), some(ballots[at].odd, ODD_IN_STEP)] for at in chosen]
        slopes, state = step(slopes, state, np.array(votes))
    return np.abs(slopes) * is_used


def held_out_figures(ballots, is_used):
    """For each kind of anomaly, mean AUROC and average precision."""
    figures = {}
    for fold in range(FOLDS):
        blend = Blend.of(learn([ballot for ballot in ballots if ballot.table % FOLDS != fold], is_used))
        for _, kind, odds, normal, odd in (ballot for ballot in ballots if ballot.table % FOLDS == fold):
            scores, is_odd = blend(np.r_[normal, odd]), np.arange(len(normal) + len(odd)) >= len(normal)
            weights = np.where(is_odd, odds / len(odd), 1 / len(normal))
            both = roc_auc_score(is_odd, scores), average_precision_score(is_odd, scores, sample_weight=weights)
            figures.setdefault(kind, []).append(both)
    return {kind: "{:.2f} / {:.2f}".format(*100 * np.mean(both, axis=0)) for kind, both in figures.items()}


def as_record(slopes, names):
    """Scaled so that the score rises by 1 when all votes rise from typical by a deviation."""
    slopes = slopes.astype(float) / slopes[1].sum()
    return dict(zip(names, slopes.T.round(3).tolist(), strict=True))


def as_text(records):
    """JSON with one line for each vote."""
    return re.sub(
        r"(?<=[\[\d]),?\n +(?=[\d\]])", lambda gap: ", " * gap[0].startswith(","), json.dumps(records, indent=1)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablation", action="store_true", help="also learn without each group of votes; write nothing")
    options, records, results = parser.parse_args(), {}, []
    paths = sources()
    for has_labels, is_clean in product((False, True), (True, False)):
        setting, names = setting_of(is_clean, has_labels), names_of(has_labels)
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            found = pool.map(partial(ballots_of, is_clean, has_labels), range(len(paths)), paths, chunksize=8)
            ballots = [ballot for some in found for ballot in some]
        groups = [group for group in GROUPS if options.ablation and any(group in name for name in names)]
        for without in [None, *groups]:
            figures = held_out_figures(ballots, np.array([not without or without not in name for name in names]))
            results.append((setting, without or "", *(figures.get(kind, "") for kind in SHARES)))
        records[setting] = as_record(learn(ballots, np.ones(len(names))), names)
    print_table(("setting", "without", *SHARES), results)
    if not options.ablation:
        files("oddrow.methods.detector").joinpath("weights.json").write_text(as_text(records) + "\n")


if __name__ == "__main__":
    main()
