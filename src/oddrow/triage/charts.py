"""The report's pictures of a whole table, which are also the public plots. Each draws on axes and returns them."""

import numpy as np
from matplotlib.axes import Axes

from oddrow.maths.clustering import principal_axes
from oddrow.model.fitted import FittedModel
from oddrow.triage.evaluation import Curves
from oddrow.triage.likeness import points_of

NORMAL, ODD, MUTED = "#4a7fb5", "#d1495b", "#6b7280"
MAP_ROWS = 4000  # flagged ones, and as many others


def draw_scores(ax: Axes, scores: np.ndarray, flagged: np.ndarray, weights: np.ndarray, threshold: float) -> Axes:
    """`weights` are the rows that each score stands for."""
    low, middle, high = np.quantile(np.r_[scores, threshold], [0, 0.5, 1])
    # Energies can span many orders of magnitude, which a linear axis would squeeze into one bar.
    knee = max(abs(threshold - middle), abs(threshold), 1e-6)
    is_wide = high - low > 20 * knee
    if is_wide:
        ax.set_xscale("asinh", linear_width=knee)
    ends = np.arcsinh(np.array([low, high]) / knee) if is_wide else np.array([low, high])
    edges = np.linspace(ends[0] - 1e-6, ends[1] + 1e-6, 61)
    edges = np.sinh(edges) * knee if is_wide else edges
    usual, odd = (np.histogram(scores[part], edges, weights=weights[part])[0] for part in (~flagged, flagged))
    ax.stairs(usual + odd, edges, fill=True, color=ODD, label="flagged")
    ax.stairs(usual, edges, fill=True, color=NORMAL, label="not flagged")
    ax.axvline(threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    ax.set(yscale="log", ylim=(0.7, 4 * max((usual + odd).max(), 1)))
    ax.legend(frameon=False, ncols=3, loc="upper center", columnspacing=1, handlelength=1.2)
    return tidied(ax, "anomaly score", "rows")


def draw_map(ax: Axes, model: FittedModel, features: np.ndarray, flagged: np.ndarray) -> Axes:
    # The zero columns give a table of one feature its second direction.
    points = np.c_[points_of(model, features)[:, model.scorer.signal_count :], np.zeros((len(features), 2), np.float32)]
    points -= points.mean(axis=0)
    points = points @ principal_axes(np.r_[points, np.zeros_like(points[:1])], 2, np.random.default_rng(0))
    size = 18 if len(features) < 1000 else 7
    for part, colour, label in ((~flagged, NORMAL, "not flagged"), (flagged, ODD, "flagged")):
        ax.scatter(
            points[part, 0],
            points[part, 1],
            s=size,
            color=colour,
            alpha=0.55,
            linewidths=0,
            label=label,
            rasterized=True,
        )
    ax.set(xticks=[], yticks=[])
    ax.legend(frameon=False, markerscale=1.5)
    return tidied(ax, "first principal direction", "second")


def draw_roc(ax: Axes, curves: Curves) -> Axes:
    ax.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    ax.plot(np.r_[0, curves.false_alarm_rates], np.r_[0, curves.recalls], color=ODD, label=f"AUROC {curves.auroc:.3f}")
    ax.legend(frameon=False, loc="lower right")
    return tidied(ax, "false-alarm rate", "recall")


def draw_precision_recall(ax: Axes, curves: Curves) -> Axes:
    ax.axhline(curves.precisions[-1], color=MUTED, linestyle=":", linewidth=1)
    label = f"average precision {curves.average_precision:.3f}"
    ax.step(np.r_[0, curves.recalls], np.r_[curves.precisions[0], curves.precisions], color=ODD, label=label)
    ax.set(ylim=(-0.03, 1.03))
    ax.legend(frameon=False, loc="lower left")
    return tidied(ax, "recall", "precision")


def tidied(ax: Axes, across: str, up: str) -> Axes:
    ax.set(xlabel=across, ylabel=up)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
