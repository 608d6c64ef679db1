"""Lets a radio's PDUs gather, since waking a thread costs more than ten of them do."""

import time

from .._native import PduBatch

_GATHER_S = 0.025
# Well short of the queue at which a receiver begins to shed.
_ENOUGH = 128


def let_more_gather(last: PduBatch) -> None:
    """Call it after a batch is dealt with, so that a PDU after a silence is not delayed."""
    if len(last) < _ENOUGH:
        time.sleep(_GATHER_S)
