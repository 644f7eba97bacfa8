"""Ten daily refits on unlabelled rows, with slow drift and a fifth of each day an attack, beside ten plain fits."""

import argparse
import warnings

import numpy as np
import polars as pl
from common import data_folder, print_table

import oddrow
from oddrow.papers import datasets

DAYS, ROWS = 10, 6000
_MIDNIGHT, _DAY = 1_709_510_400, 86_400


def measurements(day, normal, odd, rng):
    """Eight related columns, of which three move by a tenth of a deviation a day. The attack overlaps their edge."""
    shape = np.random.default_rng(5)
    mixing, direction = shape.normal(size=(8, 8)) / np.sqrt(8) + np.eye(8) / 2, shape.normal(size=8)
    hidden = rng.normal(size=(normal + odd, 8))
    hidden[normal:] += 7 * direction / np.linalg.norm(direction)
    drift = 0.1 * day * np.linalg.norm(mixing, axis=0) * (np.arange(8) < 3)
    return pl.DataFrame(hidden @ mixing + drift), np.arange(normal + odd) >= normal


def drawn_from(rows, is_attack, sizes):
    """Days of real rows, whose `sizes` grow by 3% a day."""

    def one_day(day, normal, odd, rng):
        chosen = [rng.choice(np.flatnonzero(is_attack == kind), count) for kind, count in enumerate((normal, odd))]
        table = rows[np.concatenate(chosen)]
        return table.with_columns((pl.col(sizes) * 1.03**day).round()), np.arange(normal + odd) >= normal

    return one_day


def kdd():
    data = datasets.kdd()
    return drawn_from(data.rows, np.asarray(data.labels != "normal."), ["c1", "c5", "c6"])


def nsl_kdd():
    rows = oddrow.read_table(data_folder() / "nsl-kdd/KDDTrain+_20Percent.txt.gz")
    return drawn_from(rows.drop("c42", "c43"), (rows["c42"] != "normal").to_numpy(), ["c1", "c5", "c6"])


def _log(day, seconds, who, server, size, outcome):
    columns = {
        "time": pl.from_epoch(pl.Series((_MIDNIGHT + _DAY * day + seconds) * 1000).cast(pl.Int64), "ms"),
        "source_ip": [f"10.0.0.{number}" for number in who],
        "server": server,
        "bytes": (size * 1.03**day).round(),
        "outcome": outcome,
    }
    order = np.argsort(seconds)
    return pl.DataFrame(columns)[order], order


def _requests(count, rng):
    return [
        rng.uniform(0, _DAY, count),
        rng.integers(0, 40, count),
        rng.choice(["mail", "wiki", "files"], count),
        rng.lognormal(7, 0.5, count),
        rng.choice(["accepted", "denied"], count, p=[0.97, 0.03]),
    ]


def guessing(day, normal, odd, rng):
    """A log in which one host guesses passwords for an hour each day."""
    seconds, who, server, size, outcome = _requests(normal + odd, rng)
    seconds[normal:] = rng.uniform(0, _DAY - 3600) + rng.uniform(0, 3600, odd)
    who[normal:], server[normal:], outcome[normal:] = 7, "mail", "denied"
    table, order = _log(day, seconds, who, server, size, outcome)
    return table, order >= normal


def leaking(day, normal, odd, rng):
    """A log in which every host sends far too much now and then, all day."""
    seconds, who, server, size, outcome = _requests(normal + odd, rng)
    size[normal:] *= 100
    table, order = _log(day, seconds, who, server, size, outcome)
    return table, order >= normal


def pumps(day, normal, odd, rng):
    """Readings whose level creeps, with a fault in the pressure for a stretch of each day."""
    count = normal + odd
    load, start = rng.normal(size=count), rng.integers(0, normal)
    is_faulty, days = (np.arange(count) >= start) & (np.arange(count) < start + odd), day + np.arange(count) / count
    columns = {
        "time": pl.from_epoch(pl.Series((_MIDNIGHT + _DAY * days) * 1000).cast(pl.Int64), "ms"),
        "pressure": 5 + 0.2 * load + rng.normal(0, 0.05, count) + 0.005 * days + 0.8 * is_faulty,
        "current": 12 + load + rng.normal(0, 0.25, count),
        "flow": rng.normal(50, 1, count) + 0.03 * days,
    }
    return pl.DataFrame(columns), is_faulty


def daily(one_day, next_model, attack_share):
    """Recall and false alarms on each day, by the model from the night before."""
    rng, odd = np.random.default_rng(0), round(attack_share * ROWS)
    model = oddrow.Detector(time="auto", random_state=0, verbose=False).fit(one_day(0, ROWS, 0, rng)[0])
    for day in range(1, DAYS + 2):
        table, is_attack = one_day(day, ROWS - odd, odd, rng)
        is_flagged = model.predict(table) == -1
        yield is_flagged[is_attack].mean() if odd else np.nan, is_flagged[~is_attack].mean()
        if day <= DAYS:
            model = next_model(model, table)


def main():
    cases = {
        "measurements": lambda: measurements,
        "kdd": kdd,
        "nsl-kdd": nsl_kdd,
        "guessing": lambda: guessing,
        "leaking": lambda: leaking,
        "pumps": lambda: pumps,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--attack-share", type=float, default=0.2)
    options = parser.parse_args()
    warnings.simplefilter("ignore", oddrow.OddrowWarning)

    def results(name):
        ways = oddrow.refit, lambda model, table: model.fit(table), lambda model, _: model
        ours, plain, kept = (100 * np.array(list(daily(cases[name](), way, options.attack_share))) for way in ways)
        figures = ours[0, 0], ours[1:, 0].min(), ours[1:, 1].max(), ours[-1, 1], plain[-1, 0], kept[-1, 1]
        return name, *(f"{figure:.1f}%" for figure in figures)

    titles = "first recall", "lowest recall", "most false alarms", "last false alarms"
    print_table(("rows", *titles, "plain fits: last recall", "no refit: last false alarms"), map(results, options.only))


if __name__ == "__main__":
    main()
