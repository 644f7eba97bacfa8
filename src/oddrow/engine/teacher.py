"""What a fit knows of its rows from outside the table: a user's verdicts, or an earlier model."""

from typing import ClassVar

from oddrow.context.timeline import Timeline
from oddrow.engine.sampling import Advice, Sample
from oddrow.tables.source import Chunk


class Teacher:
    """This one knows nothing."""

    expects_labels: ClassVar[bool] = True  # each label that the request names, among the rows

    @property
    def timeline(self) -> Timeline | None:
        """One that the fit must keep."""
        return None

    def advice(self, chunk: Chunk) -> Advice:
        return Advice()

    def revised(self, sample: Sample, timeline: Timeline | None) -> Sample:
        """The sample to fit on. With a `timeline`, its rows have their context."""
        return sample
