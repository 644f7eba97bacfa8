"""The parts of the default detector, each beside a slow and obvious version of it."""

import ast
import json
import sys
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import mahalanobis

import oddrow
from oddrow.maths.clustering import halved
from oddrow.maths.layers import Standardiser
from oddrow.methods.base import Rows
from oddrow.methods.detector import format_1, settings
from oddrow.methods.detector.blend import Blend, setting_of
from oddrow.methods.detector.clouds import Clouds, Nearest
from oddrow.methods.detector.counts import CELL_SIGNS, fit_cell_signs, fit_pair_signs
from oddrow.methods.detector.labelled import LABELLED_VOTES, Pardon
from oddrow.methods.detector.members import VOTES
from oddrow.methods.detector.recipe import DetectorRecipe
from oddrow.methods.scaling import InputKinds

SEEDS = st.integers(0, 1000)
MOST_CONSTANTS = 60


def places_of(points, outside):
    return np.c_[points, (points**2).sum(axis=1), outside, np.ones(len(points))].astype(np.float32)


@given(SEEDS, st.integers(1, 7), st.integers(1, 7))
def test_the_distance_from_the_nearest_cloud_is_mahalanobis(seed, width, directions):
    """The planted clouds are round but for `directions` longer axes, so nothing is approximated."""
    rng = np.random.default_rng(seed)
    centres, longer = rng.normal(size=(5, width)), rng.normal(size=(5, width, directions))
    covariances, gains = longer @ longer.mT + 0.5 * np.eye(width), rng.uniform(0.5, 2, 5)
    sets = [Clouds(centres[part], covariances[part], gains[part], None, 3.0) for part in (slice(2), slice(2, 5))]
    points, outside = rng.normal(size=(20, width)), rng.random(20)
    inverses = np.linalg.inv(covariances)
    squares = np.array([[mahalanobis(x, c, i) ** 2 for c, i in zip(centres, inverses, strict=True)] for x in points])
    expected = gains * (1 + squares + 3 * outside[:, None])
    found = np.hstack(Nearest.of(sets, directions)(places_of(points, outside)))
    np.testing.assert_allclose(found, np.c_[expected[:, :2].min(axis=1), expected[:, 2:].min(axis=1)], rtol=0.03)


def test_halving_finds_planted_groups_in_any_order():
    rng, centres = np.random.default_rng(0), np.array([[-9.0, -3], [-9, 3], [9, -3], [9, 3]])
    points = (np.repeat(centres, 500, axis=0) + rng.normal(0, 0.5, (2000, 2))).astype(np.float32)
    for rows in (points, rng.permutation(points)):
        groups = halved(rows, times=2, least=30, rounds=2)
        np.testing.assert_allclose(sorted(groups.centres.round().tolist()), centres)
        np.testing.assert_allclose(groups.scatters / 500, np.tile(0.25 * np.eye(2), (4, 1, 1)), atol=0.05)
    assert halved(points, times=9, least=501, rounds=2).sizes.tolist() == [500] * 4
    assert halved(np.ones((99, 2), np.float32), times=3, least=2, rounds=2).sizes.tolist() == [99]


@given(SEEDS, st.integers(2, 60))
def test_the_signs_of_cells_are_counts(seed, rows):
    rng, size = np.random.default_rng(seed), 32
    bins = rng.integers(2, [5, 30], size=(rows, 2)).astype(np.float32)
    signs = fit_cell_signs(bins, size, is_zero=bins == 2, doubted=0).for_later_rows
    for column, cells in enumerate(bins.T):
        seen_once = sum((cells == cell).sum() == 1 for cell in cells)
        for value in range(size):
            found = dict(zip(CELL_SIGNS, signs(np.full((1, 2), value, np.float32))[column, 0], strict=True))
            below, equal = (cells < value).sum(), (cells == value).sum()
            expected = {
                "low value": (below + equal / 2 + 0.5) / (rows + 1),
                "new value": 1 if equal else (seen_once + 0.5) / (rows + 1),  # Good and Turing's estimate
                "rare zero": (equal + 1) / (rows + 1) if value == 2 and equal else 1,
            }
            assert {name: np.exp(-found[name]) for name in expected} == pytest.approx(expected, rel=1e-4)


def test_a_pair_is_unexpected_by_how_often_chance_would_give_it():
    """Two columns that always agree: were they unrelated, 25 of the 100 rows would have each mixed pair."""
    squares = np.repeat([0, settings.PAIR_BINS + 1], 50)[:, None].astype(np.float32)
    signs = fit_pair_signs(squares, doubted=0).for_later_rows(np.float32([[0], [1], [5]]))[0]
    np.testing.assert_allclose(np.exp(signs[:, 1]), [25.5 / 50.5, 25.5 / 0.5, 1], rtol=1e-5)


def test_among_unchecked_rows_a_lone_one_does_not_vouch_for_itself():
    bins = np.repeat([3, 9, 15, 16], [1, 2, 50, 50])[:, None].astype(np.float32)
    its_bin, empty_bin = np.float32([[3]]), np.float32([[1]])
    for doubted in (0, 1):
        cells = fit_cell_signs(bins, 32, np.zeros_like(bins), doubted).for_later_rows
        assert np.array_equal(cells(its_bin), cells(empty_bin)) == bool(doubted)
        pairs = fit_pair_signs(bins, doubted).for_later_rows
        assert (pairs(its_bin)[0, 0, 0] == pairs(empty_bin)[0, 0, 0]) == bool(doubted)


@given(SEEDS)
def test_the_blend_adds_up_one_broken_line_for_each_vote(seed):
    rng, corners = np.random.default_rng(seed), np.array([-50, *settings.BENDS, 50])
    slopes, votes = rng.random((len(corners) - 1, 3)), rng.normal(1, 4, (30, 3))
    heights = np.cumsum(np.r_[slopes[:1] * corners[0], slopes * np.diff(corners)[:, None]], axis=0)
    expected = sum(np.interp(vote, corners, height) for vote, height in zip(votes.T, heights.T, strict=True))
    np.testing.assert_allclose(Blend.of(slopes)(votes), expected, atol=1e-9)


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize("is_clean", [False, True])
def test_the_learnt_slopes_are_for_these_votes_and_never_fall(is_clean, has_labels):
    slopes = json.loads(files("oddrow.methods.detector").joinpath("weights.json").read_text())
    own = slopes[setting_of(is_clean, has_labels)]
    assert tuple(own) == VOTES + LABELLED_VOTES * has_labels
    assert np.min(list(own.values())) >= 0


def test_a_pardon_does_not_reach_the_labelled_anomaly_beside_it():
    rng, unscaled = np.random.default_rng(0), Standardiser(np.zeros(2), np.ones(2))
    confirmed, anomaly = np.float32([[6, 0]]), np.float32([[6, 1]])
    rows = np.r_[confirmed, anomaly]
    alone = Pardon.fit(confirmed, anomaly[:0], unscaled, rng).share_kept(rows)
    assert alone == pytest.approx([0, 1 / (0.3 * 38)], abs=0.01)
    assert Pardon.fit(confirmed, anomaly, unscaled, rng).share_kept(rows) == pytest.approx([0, 1], abs=0.01)


def functions_run_by_a_fit():
    """For each file of the package, the names of those that ran."""
    rng, run = np.random.default_rng(0), defaultdict(set)
    rows, is_confirmed = rng.standard_normal((5000, 30), np.float32), np.arange(5000) < 3
    kinds = InputKinds(np.zeros(30, bool), np.zeros((30, 0)), np.zeros(30))
    sys.setprofile(lambda frame, *_: run[Path(frame.f_code.co_filename)].add(frame.f_code.co_name))
    try:
        DetectorRecipe().fit(Rows(rows, is_confirmed, is_confirmed, rows[:5] + 3, kinds), rng, verbose=False)
    finally:
        sys.setprofile(None)
    return {path: names for path, names in run.items() if path.is_relative_to(Path(oddrow.__file__).parent)}


def nodes_in(trees, kind):
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def numbers_in(trees):
    return [node.value for node in nodes_in(trees, ast.Constant) if type(node.value) in (int, float)]


def test_few_constants_are_set_by_hand():
    """By the rule in docs/detector.md."""
    own_files = set(Path(settings.__file__).parent.glob("*.py")) - {Path(format_1.__file__)}
    run, constants = functions_run_by_a_fit(), []
    for path in own_files | set(run):
        module = ast.parse(path.read_text("utf-8"))
        counted = [module]
        if path not in own_files:
            functions = [node for node in nodes_in([module], ast.FunctionDef) if node.name in run[path]]
            named = {node.id for node in nodes_in(functions, ast.Name)}
            assignments = [node for node in module.body if isinstance(node, ast.Assign)]
            counted = functions + [
                one for one in assignments if named & {n.id for n in nodes_in(one.targets, ast.Name)}
            ]
        is_settings = path == Path(settings.__file__)
        constants += [(path.name, one) for one in numbers_in(counted) if is_settings or one not in (0, 1, 2)]
    assert {"settings.py", "clustering.py", "blocks.py"} <= {name for name, _ in constants}
    assert len(constants) <= MOST_CONSTANTS, sorted(constants)
