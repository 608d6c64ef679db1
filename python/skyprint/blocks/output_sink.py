"""The block that writes messages and alerts out."""

from .._native import PduBatch
from ..outputs.destinations import Destination
from ..outputs.formats import format_named
from .pdu_block import PduBlock


class output_sink(PduBlock):
    """Writes PDUs as `table`, `json`, `alerts` or `avr`, to a file or to `-`.

    Any number of this module's blocks may feed it, and nothing is lost when they end.
    """

    def __init__(self, format: str = "table", destination: str = "-") -> None:  # noqa: A002
        super().__init__("output_sink", outputs=())
        self._format = format_named(format)
        self._destination = Destination(destination)
        #: How many PDUs have reached it.
        self.count = 0

    def process(self, batch: PduBatch) -> None:
        heading = "" if self.count else self._format.heading
        self._destination.write(heading + self._format.render(batch))
        self.count += len(batch)
