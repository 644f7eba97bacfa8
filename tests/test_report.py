"""The report, in headless Chromium."""

from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure
from samples import flows

from oddrow import load
from oddrow.analysis import plots

SCRIPT = "<script>document.title='run'</script>"


@pytest.fixture
def page(oddrow, trained, open_page):
    table = flows(400, seed=1, attacks=6)
    flood = table[[0] * 5000].with_columns(service=pl.lit(SCRIPT), label=pl.lit("<b>new</b>"))
    pl.concat([table, flood]).rename({"uid": "<img src=x>"}).write_csv("log.csv")
    oddrow(
        "report",
        trained / "flows.oddrow",
        Path("log.csv").resolve(),
        "--label",
        "label",
        "--normal",
        "normal",
        "-o",
        "report.html",
    )
    return open_page(Path("report.html").resolve().as_uri())


def test_a_flood_is_one_finding_and_markup_stays_text(page):
    first = page.locator("#findings summary").first.inner_text()
    assert "5,000" in first
    assert "<b>new</b> 100%" in first
    assert page.title() == "Odd rows in log.csv"
    assert page.get_by_role("cell", name=SCRIPT, exact=True).count() == 1
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert str(Path.cwd()) not in page.content()


def test_the_table_sorts_and_the_page_fits_a_phone(page):
    for order in ("descending", "ascending"):
        page.locator("#rows").get_by_role("button", name="bytes").click()
        sizes = list(map(int, page.locator("#rows td:nth-child(9)").all_inner_texts()))
        assert len(sizes) == 100
        assert sizes == sorted(sizes, reverse=order == "descending")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_plots_are_python_functions(trained):
    model, table = load(trained / "flows.oddrow"), flows(400, seed=1, attacks=20)
    scores, scatter, roc, precision = Figure().subplots(4)
    assert plots.plot_scores(model, table, scores).lines[0].get_xdata()[0] == model.threshold_
    assert sum(len(points.get_offsets()) for points in plots.plot_map(model, table, scatter).collections) == 400
    for plot, ax in ((plots.plot_roc, roc), (plots.plot_precision_recall, precision)):
        assert plot(model, table, table["label"], normal_label="normal", ax=ax).lines[1].get_label().endswith("1.000")
