"""What is known of one station on one link."""

import time
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field

from ..links import Link
from .records import AIRCRAFT_NUMBERS, AIRCRAFT_TEXT, Record, news_of_aircraft

MOST_AIRCRAFT = 2000
STATUSES_WORST_FIRST = ("rogue", "consistent", "learning", "unverified")
_IN_RANGE_S = {Link.ADSB: 60.0, Link.ACARS: 1800.0}
_SILENT_AFTER_S = 10.0
_RATES_KEPT, _READINGS_KEPT = 180, 8


@dataclass
class Aircraft:
    fields: Record = field(default_factory=lambda: {"messages": 0, "time": 0})
    fingerprint: Record | None = None
    #: `heard` from the fingerprints before that one, oldest first.
    earlier: deque[list[float | None]] = field(default_factory=lambda: deque(maxlen=_READINGS_KEPT))

    @property
    def status(self) -> str:
        status = self.fields.get("status")
        return str(status) if status in STATUSES_WORST_FIRST else "unverified"


class Station:
    def __init__(self, name: str, link: Link) -> None:
        self.name, self.link = name, link
        #: The one heard longest ago comes first.
        self.aircraft: OrderedDict[str, Aircraft] = OrderedDict()
        self.health: Record = {}
        self.updated_s = time.monotonic()
        self._time = 0.0
        self._rates: deque[float] = deque(maxlen=_RATES_KEPT)

    @property
    def now(self) -> float:
        """By the station's own clock, which for a recording is not ours."""
        has_ended = self.health.get("state") == "finished"
        return self._time + (0 if has_ended else time.monotonic() - self.updated_s)

    @property
    def state(self) -> str:
        state = str(self.health.get("state", "receiving"))
        # A station that sends only messages may rightly be quiet for long.
        patience_s = _SILENT_AFTER_S if self.health else _IN_RANGE_S[self.link]
        is_overdue = time.monotonic() - self.updated_s > patience_s
        return "silent" if is_overdue and state not in ("finished", "stopped") else state

    def take(self, record: Record) -> None:
        kind = record.get("type")
        if kind == "health":
            self.health = record
            self._rates.append(record.get("messages_per_s", 0))
        elif kind == "aircraft" and "identity" in record:
            keys = (*AIRCRAFT_TEXT, *AIRCRAFT_NUMBERS)
            news = {key: record[key] for key in keys if key in record}
            self._hear(record, news, record.get("messages", 1))
        elif kind == "message" and not self.health:
            if (fields := news_of_aircraft(record)) is not None:
                self._hear(record, fields, 1)
        elif kind == "fingerprint" and "identity" in record:
            aircraft = self._hear(record, {}, 0)
            if aircraft.fingerprint:
                aircraft.earlier.append(aircraft.fingerprint.get("heard", []))
            aircraft.fingerprint = record
        else:
            return
        if kind == "health" or not self.health:
            self._time, self.updated_s = record["time"], time.monotonic()
            self.forget_the_departed()

    def forget_the_departed(self) -> None:
        before = self.now - _IN_RANGE_S[self.link]
        while self.aircraft and next(iter(self.aircraft.values())).fields["time"] < before:
            self.aircraft.popitem(last=False)

    def describe(self) -> Record:
        counts = Counter(aircraft.status for aircraft in self.aircraft.values())
        return self.health | {
            "station": self.name,
            "link": self.link,
            "state": self.state,
            "aircraft": len(self.aircraft),
            "statuses": {status: counts[status] for status in STATUSES_WORST_FIRST},
            "rates": list(self._rates),
        }

    def _hear(self, record: Record, news: Record, messages: int) -> Aircraft:
        identity = record["identity"]
        aircraft = self.aircraft[identity] = self.aircraft.get(identity) or Aircraft()
        self.aircraft.move_to_end(identity)
        fields = aircraft.fields
        fields.update(news, messages=fields["messages"] + messages, time=record["time"])
        if len(self.aircraft) > MOST_AIRCRAFT:
            self.aircraft.popitem(last=False)
        return aircraft
