"""The block that judges each burst against its identity's fingerprint."""

import pmt

from .._native import PduBatch, make_pdu
from ..errors import SkyprintError
from ..fingerprinting.traits import SPACES
from ..verify.bursts import Burst
from ..verify.detector import Detector
from .pdu_block import OUT, PduBlock

ALERTS = pmt.intern("alerts")


class rogue_detector(PduBlock):
    """Adds `score`, `status` and `visit` on port "out", and raises alerts on port "alerts"."""

    def __init__(self) -> None:
        super().__init__("rogue_detector", (OUT, ALERTS))
        self._detector = Detector()

    def process(self, batch: PduBatch) -> None:
        bursts: dict[int, Burst] = {}
        columns = map(batch.column, ("model_id", "embedding", "embedding_variance"))
        for index, (fields, model_id, embedding, variance) in enumerate(
            zip(batch.records(), *columns, strict=True)
        ):
            if fields.get("type") == "alert":
                continue
            if model_id not in SPACES or embedding is None or variance is None:
                raise SkyprintError(
                    "a burst has no embedding: put a fingerprint block before this one"
                )
            bursts[index] = Burst(fields, SPACES[model_id], embedding, variance)

        verdicts = dict(zip(bursts, self._detector.judge(list(bursts.values())), strict=True))
        for index in range(len(batch)):
            verdict = verdicts.get(index)
            entries = (
                {"score": verdict.score, "status": verdict.status, "visit": verdict.visit}
                if verdict
                else {}
            )
            self._publish(OUT, batch.extended(index, entries))
            if verdict and verdict.alert:
                self._publish(ALERTS, make_pdu(verdict.alert))
