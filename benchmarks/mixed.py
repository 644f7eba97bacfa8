"""Generated tables that mix numbers, blanks, ties, times, text and categories of every size. All rows are normal."""

import numpy as np
import polars as pl

SYLLABLES = ["ka", "lo", "mi", "ne", "ru", "sta", "ver", "don", "pel", "qui", "ash", "tor", "bin", "ex", "ul", "gra"]
START, DAY = 1.7e9, 86_400


def mixed_table(design, rows, seed):
    """`design` chooses the columns, and `seed` the rows. Each seed's times follow those of the one before."""
    plan, rng = np.random.default_rng(design), np.random.default_rng([design, seed])
    kinds = plan.choice(list(COLUMNS), plan.integers(3, 16))
    hidden = rng.normal(size=(rows, 2))
    columns = {}
    for at, kind in enumerate(["normal", *kinds]):
        # Some columns follow the hidden factors, and so one another; the others are independent.
        share = plan.choice([0, 0.6, 0.95])
        angle = plan.uniform(0, 2 * np.pi)
        values = share * hidden @ [np.cos(angle), np.sin(angle)] + np.sqrt(1 - share**2) * rng.normal(size=rows)
        cells = pl.Series(COLUMNS[kind](values, np.random.default_rng([design, at, 1]), rng, seed))
        blanks = np.flatnonzero(rng.random(rows) < plan.choice([0, 0, 0, 0.002, 0.02, 0.3]))
        columns[f"{kind}_{'port' if kind == 'source' else at}"] = cells.scatter(blanks, None)
    return pl.DataFrame(columns)


def shares(values):
    """From normal values to even ones between 0 and 1, nearly."""
    return 1 / (1 + np.exp(-1.702 * values))


def category(sizes, exponents):
    def make(values, plan, rng, seed):
        weights = np.arange(1.0, plan.choice(sizes) + 1) ** -plan.choice(exponents)
        return np.char.add("v", np.searchsorted(np.cumsum(weights) / weights.sum(), shares(values)).astype(str))

    return make


def names(values, plan, rng, seed):
    words = ["".join(plan.choice(SYLLABLES, plan.integers(2, 5))) for _ in range(3000)]
    pairs = rng.zipf(1.3, (len(values), 2)) % len(words)
    return [f"{words[first]}.{words[second % 20]}.example" for first, second in pairs]


def office_hours(values, plan, rng, seed):
    days = 70 * seed + 7 * rng.integers(0, 10, len(values)) + rng.integers(0, 5, len(values))
    seconds = START // DAY * DAY + DAY * days + 3600 * (13 + 2.5 * values)
    return pl.from_epoch(pl.Series(seconds.astype(int))).dt.to_string(plan.choice(["%F %T", "%d/%m/%Y %H:%M"]))


COLUMNS = {
    "normal": lambda values, plan, rng, seed: (plan.uniform(0, 100) + 10 * values).round(2),
    "skewed": lambda values, plan, rng, seed: np.exp(3 + plan.uniform(0.3, 2) * values).round(2),
    "heavy": lambda values, plan, rng, seed: values / np.sqrt(rng.chisquare(3, len(values)) / 3),
    "count": lambda values, plan, rng, seed: rng.poisson(plan.choice([0.05, 1, 20]) * np.exp(0.5 * values)),
    "rating": lambda values, plan, rng, seed: (3.5 + values).round().clip(1, 5),
    "mostly_zero": lambda values, plan, rng, seed: (values > plan.uniform(0, 2)) * rng.lognormal(4, 1, len(values)),
    "flag": lambda values, plan, rng, seed: values > plan.uniform(0, 2.5),
    "few": category([2, 3, 5, 12], [0, 1, 2]),
    "many": category([40, 90, 400], [0, 1, 1.5]),
    "countless": category([5000, 50_000], [0, 1]),
    "source": lambda values, plan, rng, seed: rng.integers(32_768, 61_000, len(values)),
    "host": names,
    "when": office_hours,
}
