"""`oddrow demo`: a scan of a generated log."""

from argparse import Namespace

import numpy as np

from oddrow.cli.demo_log import PLANTED, office_log
from oddrow.cli.scan import describe_incidents
from oddrow.engine.fitting import scan
from oddrow.engine.request import FitRequest
from oddrow.engine.runners import Local
from oddrow.errors import counted
from oddrow.files import check_output
from oddrow.methods.detector.recipe import DetectorRecipe
from oddrow.tables.labels import LabelRule
from oddrow.tables.memory import MemoryTable
from oddrow.terminal import show
from oddrow.triage.report import Report

_SHOWN = 5  # incidents


def run(options: Namespace) -> None:
    check_output(options.output, [])
    log = office_log(np.random.default_rng(0))
    # The labels only check the result. The scan does not see them.
    model = scan(Local(MemoryTable(log.drop("planted"))), FitRequest("detector", DetectorRecipe(), time="auto"))
    rule = LabelRule.of_two_classes("nothing", None)
    report = Report.of(model, "a generated office log", Local(MemoryTable(log)), rule, "planted")
    report.save(options.output)
    assert report.tally is not None
    assert model.timeline is not None
    result = report.tally.evaluation([])
    show(
        [
            f"Oddrow scanned a generated log of {counted(log.height, 'connection')}, with no labels and no options.",
            model.timeline.choices(),
            "",
            *describe_incidents(model, [incident for incident, _ in report.story.charted[:_SHOWN]]),
            f"Planted in the log: {', '.join(PLANTED)}. Oddrow flagged {result.recall:.0%} of their rows, "
            f"and {result.false_alarm_rate:.1%} of the others.",
            f"Open {options.output} for the report. Then try your own table: oddrow scan FILE",
        ]
    )
