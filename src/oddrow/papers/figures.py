"""The experiments' pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from oddrow.api.model import Model
from oddrow.engine.scoring import score
from oddrow.files import replacing
from oddrow.maths import priors
from oddrow.methods.csvae import VaeParams
from oddrow.methods.dvagmm import DvagmmParams
from oddrow.methods.networks.variational import posterior
from oddrow.papers import comparison, complement
from oddrow.papers.trials import Schedule
from oddrow.triage.charts import MUTED, NORMAL, ODD, tidied

_POINTS = 1500
_UNSEEN = "#e09f3e"


def for_comparison(summary: pl.DataFrame, schedule: Schedule, folder: Path) -> None:
    """The space that DVAGMM's mixture lives in, for the first set that was run."""
    name = summary["set"][0]
    train, test = comparison.split(name, 0.0, schedule, run=0)
    estimator = comparison.methods(comparison.SETS[name])["DVAGMM-default"]
    model = schedule.applied(estimator, 0).fit(train.rows).fitted_model()
    test = test.take(np.arange(min(len(test.labels), 2 * _POINTS)))
    assert isinstance(model.scorer.params, DvagmmParams)
    z = _measured(model, model.scorer.params.compression.summarise, test.rows)
    figure = _figure(9)
    for ax, across, title in zip(figure.subplots(1, 2), (0, -2), ("code", "cos(x, x′)"), strict=True):
        for part, colour, label in ((~test.labels, NORMAL, "normal"), (test.labels, ODD, "anomaly")):
            ax.scatter(z[part, across], z[part, -1], s=7, color=colour, alpha=0.5, linewidths=0, label=label)
        tidied(ax, title, "‖x − x′‖").set_yscale("log")
    ax.legend(frameon=False, markerscale=2)
    figure.suptitle(f"DVAGMM's latent space on {name}")
    _save(figure, folder / "dvagmm-latent.png")


def for_contamination(summary: pl.DataFrame, schedule: Schedule, folder: Path) -> None:
    figure = _figure(7)
    ax = figure.add_subplot()
    for (method,), rows in summary.drop_nulls("f1").group_by("method", maintain_order=True):
        shares = rows["condition"].str.strip_suffix("%").cast(int)
        ax.errorbar(shares, rows["f1"], rows["f1_sd"].fill_null(0), marker="o", markersize=4, capsize=2, label=method)
    tidied(ax, "share of the anomaly class mixed into training (%)", "F1 on KDDCUP").set_xticks(range(1, 6))
    figure.legend(frameon=False, loc="outside right center")
    _save(figure, folder / "contamination.png")


def for_complement(summary: pl.DataFrame, schedule: Schedule, folder: Path) -> None:
    """The two priors, and where the encoder puts each group of rows."""
    figure, z = _figure(6), np.linspace(-12, 12, 600)
    ax = figure.add_subplot()
    ax.plot(z, priors.normal_density(z), color=NORMAL, label="normal prior")
    ax.plot(z, priors.complement_density(z, 5.0), color=ODD, label="complement prior, s = 5")
    ax.plot(z, priors.normal_density(z, 5.0), color=MUTED, linestyle=":", label="N(0, s²)")
    tidied(ax, "z", "density").legend(frameon=False)
    _save(figure, folder / "priors.png")

    grouping = summary["set"][0], summary["condition"][0]
    train, tests = complement.split(grouping, schedule, run=0)
    estimator = complement.methods()["complementary"].set_params(latent_size=2)
    model = schedule.applied(estimator, 0).fit(*train).fitted_model()
    assert isinstance(model.scorer.params, VaeParams)
    encoder, figure = model.scorer.params.encoder, _figure(9)
    panels = figure.subplots(1, 2)
    for test, colour, label in zip(tests, (NORMAL, ODD, _UNSEEN), ("normal", "seen", "unseen"), strict=True):
        both = _measured(model, lambda rows: np.hstack(posterior(encoder, rows)), test.rows[:_POINTS])
        for ax, points in zip(panels, np.hsplit(both, 2), strict=True):
            ax.scatter(*points.T, s=6, color=colour, alpha=0.5, linewidths=0, label=label)
    tidied(panels[0], "μ₁", "μ₂")
    tidied(panels[1], "log σ₁²", "log σ₂²").legend(frameon=False, markerscale=2)
    figure.suptitle(f"The complementary VAE's latent space on {', '.join(grouping)}")
    _save(figure, folder / "complement-latent.png")


def _measured(model: Model, function: Callable[[np.ndarray], np.ndarray], rows: pl.DataFrame) -> np.ndarray:
    """A function of the rows as the model's method sees them."""
    parts = score(model, model.runner(rows), lambda scored: model.scorer.measure(function, scored.features))
    return np.concatenate(list(parts))


def _figure(width: float) -> Figure:
    return Figure(figsize=(width, 3.8), dpi=110, layout="constrained")


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as stream:
        figure.savefig(stream, format="png", metadata={"Software": None})
