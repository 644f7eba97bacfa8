"""A generated day of an office's connections, in the columns of Zeek's conn.log, with three attacks planted."""

import numpy as np
import polars as pl

PLANTED = "a port scan", "a beacon", "password guessing"

_MIDNIGHT, _HOUR = 1_709_510_400.0, 3600.0  # 4 March 2024
_DESKS, _SITES, _VISITS = 24, 80, 2500


def office_log(rng: np.random.Generator) -> pl.DataFrame:
    """The column `planted` says what each row is part of."""
    scan, beacon, guessing = PLANTED
    ports = rng.permutation(1000) + 1
    beats = 9 * _HOUR + np.cumsum(300 + rng.normal(0, 3, 90))
    guesses = 16.5 * _HOUR + np.cumsum(rng.exponential(1.0, 400))
    parts = [
        _browsing(rng),
        _connections(rng, scan, np.linspace(14.04, 14.09, 1000) * _HOUR, "10.0.0.7", "10.0.1.5", ports, refused=0.98),
        _connections(rng, beacon, beats, "10.0.0.12", "203.0.113.66", 443),
        _connections(rng, guessing, guesses, "10.0.0.19", "10.0.1.9", 22),
    ]
    return pl.concat(parts).sort("ts")


def _browsing(rng: np.random.Generator) -> pl.DataFrame:
    """A visit to a site is a few connections within seconds."""
    sizes = rng.geometric(0.3, _VISITS)
    starts = rng.triangular(7, 12.5, 19, _VISITS) * _HOUR
    desks, sites = rng.integers(2, 2 + _DESKS, _VISITS), rng.zipf(1.3, _VISITS) % _SITES + 1
    times = np.repeat(starts, sizes) + rng.exponential(0.5, sizes.sum())
    sources = np.repeat([f"10.0.0.{desk}" for desk in desks], sizes)
    targets = np.repeat([f"198.51.100.{site}" for site in sites], sizes)
    return _connections(rng, "nothing", times, sources, targets, np.repeat(np.where(sites % 9, 443, 80), sizes))


def _connections(
    rng: np.random.Generator,
    planted: str,
    times: np.ndarray,
    source: str | np.ndarray,
    target: str | np.ndarray,
    port: int | np.ndarray,
    refused: float = 0.01,
) -> pl.DataFrame:
    is_answered = rng.random(len(times)) >= refused
    sent = rng.lognormal(6.5, 0.8, len(times)) * is_answered
    return pl.DataFrame(
        {
            "ts": (_MIDNIGHT + times).round(3),
            "id.orig_h": source,
            "id.resp_h": target,
            "id.resp_p": port,
            "proto": "tcp",
            "orig_bytes": sent.astype(int),
            "resp_bytes": (sent * rng.lognormal(2, 0.8, len(times))).astype(int),
            "conn_state": np.where(is_answered, "SF", "REJ"),
            "planted": planted,
        },
        schema_overrides={"id.resp_p": pl.Int64},
    )
