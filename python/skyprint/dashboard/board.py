"""Everything that a dashboard shows. Any thread may feed or read it, and its size is bounded."""

import threading
from collections.abc import Iterable

from ..links import Link
from ..outputs.formats import URGENT_KINDS
from .incidents import Incident, Incidents
from .records import Record, checked
from .stations import STATUSES_WORST_FIRST, Aircraft, Station

MOST_STATIONS = 200
_ALERTS_SHOWN = 200


class Board:
    def __init__(self) -> None:
        #: What keeps records from arriving, such as a broker that is down.
        self.problem = ""
        self._lock = threading.Lock()
        self._stations: dict[tuple[str, str], Station] = {}
        self._incidents = Incidents()

    def take(self, records: Iterable[object], default_station: str = "") -> None:
        """Records as in JSON. Those that it cannot use are passed over."""
        with self._lock:
            for record in filter(None, map(checked, records)):
                name = record.get("station", default_station)
                if record.get("type") in URGENT_KINDS:
                    self._incidents.take(name, record)
                if record.get("type") == "evidence":
                    # One that a broker kept from long ago says nothing of the present.
                    station = self._stations.get((name, record["link"]))
                    if station and record.get("identity") in station.aircraft:
                        station.take(record | {"type": "fingerprint"})
                elif record.get("type") not in URGENT_KINDS:
                    self._station(name, record["link"]).take(record)

    def stations(self) -> list[Record]:
        with self._lock:
            return [station.describe() for station in self._current_stations()]

    def snapshot(self) -> Record:
        with self._lock:
            stations = self._current_stations()
            hearers: dict[tuple[str, str], list[tuple[Station, Aircraft]]] = {}
            for station in stations:
                for identity, aircraft in station.aircraft.items():
                    hearers.setdefault((station.link, identity), []).append((station, aircraft))
            rows = [_aircraft_row(identity, heard) for (_, identity), heard in hearers.items()]
            events = self._incidents.events()[:_ALERTS_SHOWN]
            return {
                "problem": self.problem,
                "stations": [station.describe() for station in stations],
                "aircraft": sorted(rows, key=lambda row: (row["status"] != "rogue", row["key"])),
                "alerts": [_alert_row(event, hearers) for event in events],
            }

    def fingerprints(self, link: str, identity: str) -> list[Record]:
        """Each station's: as heard now, or else as it was at the last alert."""
        with self._lock:
            found = {
                name: evidence | {"station": name, "in_range": False, "earlier": []}
                for name, evidence in self._incidents.evidence_on(link, identity).items()
            }
            for station in self._current_stations():
                aircraft = station.aircraft.get(identity) if station.link == link else None
                if aircraft and aircraft.fingerprint:
                    found[station.name] = aircraft.fingerprint | {
                        "station": station.name,
                        "status": aircraft.status,
                        "in_range": True,
                        "earlier": list(aircraft.earlier),
                    }
            return [found[name] for name in sorted(found)]

    def _station(self, name: str, link: str) -> Station:
        stations = self._stations
        if (name, link) not in stations:
            if len(stations) >= MOST_STATIONS:
                del stations[min(stations, key=lambda key: stations[key].updated_s)]
            stations[name, link] = Station(name, Link(link))
        return stations[name, link]

    def _current_stations(self) -> list[Station]:
        for station in self._stations.values():
            station.forget_the_departed()
        return [self._stations[key] for key in sorted(self._stations)]


def _aircraft_row(identity: str, heard: list[tuple[Station, Aircraft]]) -> Record:
    ages = {station.name: station.now - aircraft.fields["time"] for station, aircraft in heard}
    row: Record = {}
    for _, aircraft in sorted(heard, key=lambda each: -ages[each[0].name]):
        row |= aircraft.fields
    station, worst = min(heard, key=lambda each: STATUSES_WORST_FIRST.index(each[1].status))
    return row | {
        "key": f"{station.link}/{identity}",
        "link": station.link,
        "identity": identity,
        "status": worst.status,
        "age_s": round(max(min(ages.values()), 0)),
        "messages": sum(aircraft.fields["messages"] for _, aircraft in heard),
        "stations": sorted(ages),
        "sigmas": _sigmas(worst.fingerprint or {}),
    }


def _sigmas(fingerprint: Record) -> list[float | None]:
    columns = (fingerprint.get(key, ()) for key in ("heard", "enrolled", "tolerance"))
    return [
        None
        if heard is None or enrolled is None or not tolerance or tolerance < 1e-18
        else round((heard - enrolled) / tolerance, 1)
        for heard, enrolled, tolerance in zip(*columns, strict=False)
    ]


def _alert_row(
    event: list[Incident], hearers: dict[tuple[str, str], list[tuple[Station, Aircraft]]]
) -> Record:
    link = event[0].link
    identities = list(dict.fromkeys(name for incident in event for name in incident.identities))
    statuses = {
        station.name: aircraft.status
        for identity in identities
        for station, aircraft in hearers.get((link, identity), ())
    }
    if all(incident.end for incident in event):
        state = "ended"
    else:
        is_heard = any(each.station in statuses and not each.end for each in event)
        state = "open" if is_heard else "out of range"
    gravest = min(event, key=lambda incident: incident.alert.get("severity") != "alarm").alert
    agreeing = [incident.station for incident in event]
    others = {name: status for name, status in statuses.items() if name not in agreeing}
    return {
        "link": link,
        "time": event[0].began,
        "identities": identities,
        "state": state,
        **{key: gravest.get(key, "") for key in ("kind", "severity", "reason")},
        "agreeing": agreeing,
        # What they say now has no bearing on an event that is over.
        "others": others if state == "open" else {},
    }
