"""The commands and their options. Nothing heavy is imported here, so that --help answers at once."""

import argparse
import codecs
from typing import NoReturn

from oddrow.methods.registry import choices
from oddrow.terminal import inert
from oddrow.version import __version__

Parser = argparse.ArgumentParser


class _OneLineErrors(Parser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {inert(message)} (see {self.prog} --help)\n")


def parser() -> Parser:
    root = _OneLineErrors(prog="oddrow", description="Find the odd rows in a table.", epilog="Start with: oddrow demo")
    root.add_argument("--version", action="version", version=f"oddrow {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, takes_model: bool = False, takes_files: bool = False) -> Parser:
        one = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if takes_model:
            one.add_argument("model", metavar="MODEL", help="a file that `oddrow fit` wrote")
        if takes_files:
            one.add_argument(
                "files", nargs="+", metavar="FILE", help="a table, a folder, a glob, or - for standard input"
            )
            _reading(one)
        return one

    demo = command("demo", "find three attacks in a generated log")
    _output(demo, "the report to write", default="oddrow-demo.html")

    scan = command(
        "scan", "show a table's incidents and oddest rows, and why: fit and score in one step", takes_files=True
    )
    _output(scan, "also write every row here, with its score")
    scan.add_argument("--show", type=_count, default=10, metavar="N", help="incidents, and rows, to show (default: 10)")
    for add in (_verdicts, _labels, _fitting, _timing, _flagging, _writing):
        add(scan)

    fit = command("fit", "learn what is normal, and save a model", takes_files=True)
    _output(fit, "the model file to write", required=True)
    for add in (_verdicts, _labels, _fitting, _timing, _rate, _cluster):
        add(fit)

    score = command(
        "score",
        "write every row with its score, its p-value and whether it is flagged",
        takes_model=True,
        takes_files=True,
    )
    _output(
        score, ".csv, .tsv, .jsonl (also .gz, .bz2, .xz, .zst), .parquet or .xlsx (default: CSV on standard output)"
    )
    score.add_argument("--incidents", metavar="OUT", help="also write one row for each incident here")
    score.add_argument("--state", metavar="FILE", help="go on from the windows in this file, and leave them there")
    for add in (_verdicts, _flagging, _writing, _cluster):
        add(score)

    review = command("review", "judge the incidents in a local page, and refit from your verdicts")
    what = "a table, a folder or a glob; the first may be a model, and without one the table is scanned"
    review.add_argument("files", nargs="+", metavar="[MODEL] FILE", help=what)
    _verdicts(review, "where they are kept (default: the model's own, or NAME.verdicts)")
    _output(review, "where Refit saves the model (default: a new name, such as NAME-2.oddrow)")
    review.add_argument("--port", type=_port, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)")
    review.add_argument("--no-browser", action="store_true", help="only print the page's address")
    for add in (_rate, _reading, _labels, _fitting, _timing):
        add(review)

    what = "fit newer rows with a model's settings and verdicts, without what it flags"
    refit = command("refit", what, takes_model=True, takes_files=True)
    _output(refit, "the new model file to write", required=True)
    _verdicts(refit, "verdicts and rules from `oddrow review` (default: the model's own, or NAME.verdicts)")
    _rate(refit)

    evaluate = command("evaluate", "measure a model on labelled rows", takes_model=True, takes_files=True)
    evaluate.add_argument("--json", action="store_true", help="print JSON, for scripts")
    _labels(evaluate, required=True)
    _flagging(evaluate)

    report = command("report", "write one HTML page of findings and plots", takes_model=True, takes_files=True)
    _output(report, "the page to write", required=True)
    _verdicts(report)
    _labels(report)
    _flagging(report)

    command("info", "describe a model and its columns", takes_model=True)

    export = command("export", "write a model as ONNX, from raw columns to alarms", takes_model=True)
    _output(export, "the .onnx file to write", required=True)
    _rate(export)

    reproduce = command("reproduce", "run one of the papers' experiments")
    reproduce.add_argument("experiment", choices=("comparison", "contamination", "complement"))
    _output(reproduce, "the folder for results; a second run resumes from it", default="oddrow-results")
    reproduce.add_argument("--runs", type=_count, metavar="N", help="runs of each method (default: 20)")
    reproduce.add_argument("--epochs", type=_count, metavar="N", help="epochs for every network")
    reproduce.add_argument("--quick", action="store_true", help="two short runs on samples of the large sets")
    reproduce.add_argument("--sets", nargs="+", metavar="NAME", help="only these data sets")
    reproduce.add_argument("--methods", nargs="+", metavar="NAME", help="only these methods")
    return root


def _output(one: Parser, what: str, default: str | None = None, required: bool = False) -> None:
    what += f" (default: {default})" if default else ""
    one.add_argument("-o", "--output", default=default, required=required, metavar="OUT", help=what)


def _verdicts(one: Parser, what: str = "verdicts and rules from `oddrow review`") -> None:
    one.add_argument("--verdicts", metavar="FILE", help=what)


def _reading(one: Parser) -> None:
    add = one.add_argument_group("reading (found from the file unless given)").add_argument
    add("--encoding", type=_encoding, metavar="NAME", help="of text files (default: UTF-8)")
    add("--delimiter", type=lambda text: "\t" if text in ("\\t", "tab") else text, metavar="CHAR", help="between cells")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--skip-bad-lines", action="store_true", help="report a malformed line and go on")


def _labels(one: Parser, required: bool = False) -> None:
    add = one.add_argument_group("labels").add_argument
    add("--label", required=required, metavar="COL", help="the column of labels; never a feature")
    add(
        "--normal",
        action="append",
        default=[],
        metavar="V",
        help="marks normal rows; alone, it makes other labels anomalies",
    )
    add("--anomaly", action="append", default=[], metavar="V", help="marks anomalies; both options may be repeated")


def _fitting(one: Parser) -> None:
    add = one.add_argument_group("fitting").add_argument
    add("--method", choices=list(choices()), default="auto", help="default: auto, the Detector")
    add("--clean", action="store_true", help="the unlabelled rows hold no anomalies")
    add("--ignore", action="append", default=[], metavar="COL", help="leave this column out; may be repeated")
    add("--number", action="append", default=[], metavar="COL", help="read this column as numbers")
    add("--category", action="append", default=[], metavar="COL", help="read this column as a category")
    add("--epochs", type=int, metavar="N", help="for a network (default: suits the table)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")


def _timing(one: Parser) -> None:
    group = one.add_argument_group("rows in time (found from the table unless given)")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--time", default="auto", metavar="COL", help="the column that puts the rows in order")
    either.add_argument("--rows-only", action="store_true", help="judge each row by itself")
    what = "an entity, such as a host or a machine; may be repeated, with the one who acts first; '' is none"
    group.add_argument("--by", action="append", metavar="COL", help=what)


def _rate(one: argparse._ActionsContainer) -> None:
    what = "share of normal rows that may be flagged, as 0.01 or 1%% (default: the model's, or 1%%)"
    one.add_argument("--false-alarm-rate", type=_share, metavar="R", help=what)


def _flagging(one: Parser) -> None:
    either = one.add_argument_group("flagging").add_mutually_exclusive_group()
    _rate(either)
    either.add_argument("--top", metavar="N|P%", help="flag the oddest N rows, or P%% of the rows, instead")


def _writing(one: Parser) -> None:
    add = one.add_argument_group("writing").add_argument
    add("--only-flagged", action="store_true", help="drop the rows that are not flagged")
    add("--explain", action="store_true", help="add a `reasons` column, filled for flagged rows")
    add("--explain-all", action="store_true", help="fill it for every row")
    add("--format", choices=("csv", "tsv", "jsonl", "parquet", "xlsx"), help="default: by the output's name")
    add("--no-escape", action="store_true", help="in CSV, do not put ' before cells that would become formulas")
    add("--fail-on-alarm", action="store_true", help="exit with status 1 if any row is over the threshold")


def _cluster(one: Parser) -> None:
    one.add_argument("--scheduler", metavar="ADDRESS", help="share the work among this Dask cluster's workers")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number, 1 or more; got {text!r}")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"expected a port, from 0 to 65535; got {text!r}")
    return int(text)


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0.0
    if not 0 < share < 1:
        raise argparse.ArgumentTypeError(f"expected a share between 0 and 1, such as 0.01 or 1%; got {text!r}")
    return share


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
