"""`oddrow reproduce`."""

from argparse import Namespace
from pathlib import Path

import polars as pl

from oddrow.errors import counted
from oddrow.papers import comparison, complement, figures, published
from oddrow.papers.trials import FIGURES, Schedule, chosen, run_all, summarised, write_csv
from oddrow.terminal import note, show, tabulated

_EXPERIMENTS = {
    "comparison": (comparison.comparison, figures.for_comparison),
    "contamination": (comparison.contamination, figures.for_contamination),
    "complement": (complement.complement, figures.for_complement),
}


def run(options: Namespace) -> None:
    name, folder = options.experiment, Path(options.output)
    schedule, (plan, draw) = Schedule(options.runs, options.epochs, options.quick), _EXPERIMENTS[name]
    trials = chosen(chosen(plan(schedule), "set", options.sets), "method", options.methods)
    folder.mkdir(parents=True, exist_ok=True)
    note(f"{counted(len(trials), 'trial')} ({schedule.name}). If interrupted, run the same command to go on.")
    summary = summarised(run_all(trials, schedule, folder / f"{name}-runs.csv"))
    keys = summary.select("set", "condition", pl.col("method").str.strip_suffix("-default")).rows()
    summary = summary.with_columns(published_f1=pl.Series([published.F1.get(key) for key in keys], dtype=pl.Float64))
    write_csv(summary, folder / f"{name}.csv")
    for (data_set, condition), rows in summary.group_by("set", "condition", maintain_order=True):
        for prefix in ("seen_", "unseen_") if name == "complement" else ("",):
            show(
                [
                    f"{data_set}, {condition}" + (f": {prefix[:-1]} anomalies" if prefix else ""),
                    *_table(rows, prefix),
                    "",
                ]
            )
    draw(summary, schedule, folder)
    note(f"Saved tables and figures in {folder}.")


def _table(rows: pl.DataFrame, prefix: str) -> list[str]:
    def spread(mean: float | None, deviation: float | None) -> str:
        return "diverged" if mean is None else f"{mean:.4f}" + ("" if deviation is None else f" ± {deviation:.3f}")

    lines = [
        (
            row["method"],
            str(row["runs"]),
            *(spread(row.get(prefix + name), row.get(f"{prefix}{name}_sd")) for name in FIGURES),
            "" if row["published_f1"] is None else f"{row['published_f1']:.4f}",
        )
        for row in rows.to_dicts()
    ]
    return tabulated(("method", "runs", "precision", "recall", "F1", "AUROC", "published F1"), lines, "<><<<<<")
