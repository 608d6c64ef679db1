"""The block that judges each burst against its identity's fingerprint."""

import pmt

from .._native import PduBatch, make_pdu
from ..errors import SkyprintError
from ..links import Link
from ..verify.bursts import Burst
from ..verify.detector import Detector
from ..verify.policy import USUAL_FALSE_ALARMS_PER_HOUR, Settings
from ..verify.registry import Registry
from .pdu_block import OUT, PduBlock

ALERTS, EVENTS = pmt.intern("alerts"), pmt.intern("events")
_LINKS = tuple(Link)


class rogue_detector(PduBlock):
    """Adds `score`, `status`, `visit` and `suspect` on port "out", and alerts on port "alerts".

    Port "events" tells of each incident's end, and of what is enrolled beside what is heard.
    `registry` is the file that keeps fingerprints between runs, and `setup` names the radio
    that they belong to.
    """

    def __init__(
        self,
        registry: str = "",
        setup: str = "",
        frozen: bool = False,
        closed_fleet: bool = False,
        false_alarms_per_hour: float = USUAL_FALSE_ALARMS_PER_HOUR,
    ) -> None:
        super().__init__("rogue_detector", (OUT, ALERTS, EVENTS))
        settings = Settings(false_alarms_per_hour, frozen, closed_fleet, setup)
        if frozen and not registry:
            raise SkyprintError("a frozen detector needs a registry to judge against")
        self._detector = Detector(
            settings, Registry(registry, read_only=frozen) if registry else None
        )

    def process(self, batch: PduBatch) -> None:
        bursts: dict[int, Burst] = {}
        columns = map(batch.column, ("sample_rate", "model_id", "embedding", "embedding_variance"))
        for index, (fields, rate, *measured) in enumerate(
            zip(batch.records(), *columns, strict=True)
        ):
            if fields.get("type", "message") == "message":
                fields["sample_rate"] = rate
                bursts[index] = _checked(Burst(fields, *measured))

        verdicts = dict(zip(bursts, self._detector.judge(list(bursts.values())), strict=True))
        for index in range(len(batch)):
            if (verdict := verdicts.get(index)) is None:
                self._publish(OUT, batch.extended(index, {}))
                continue
            entries = {
                "score": verdict.score,
                "status": verdict.status,
                "visit": verdict.visit,
                "suspect": verdict.suspect,
            }
            self._publish(OUT, batch.extended(index, entries))
            for event in verdict.events:
                self._publish(ALERTS if event["type"] == "alert" else EVENTS, make_pdu(event))

    def finish(self) -> None:
        self._detector.finish()


def _checked(burst: Burst) -> Burst:
    if burst.model_id is None or burst.embedding is None or burst.variance is None:
        if not burst.fields.get("shed"):
            raise SkyprintError("a burst has no embedding: put a fingerprint block before this one")
        burst = Burst(burst.fields)
    if (
        not isinstance(burst.fields.get("offset_s"), float)
        or burst.fields.get("link") not in _LINKS
    ):
        raise SkyprintError("a burst needs `offset_s`, and a `link` of adsb or acars")
    return burst
