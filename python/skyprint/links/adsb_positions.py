"""Resolves compact position reports, each of which repeats every few hundred miles."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from pyModeS import position as cpr_math

from ..errors import SkyprintError

Position = tuple[float, float]

_PAIR_S = 10.0
_MEMORY_S = 120.0
_FASTEST_KT = 1200.0
_SLACK_NM = 3.0
_AIRBORNE_ZONE_NM = 360.0
_FARTHEST_NM = 500.0
# What a station's own height and refraction add to an aircraft's horizon.
_HORIZON_MARGIN_NM = 60.0
_HIGHEST_FT = 50000


class Cpr(NamedTuple):
    odd: int
    lat: int
    lon: int
    on_ground: bool


@dataclass
class _Track:
    heard_s: float = 0.0
    latest: dict[tuple[int, bool], tuple[Cpr, float]] = field(default_factory=dict)
    fix: tuple[Position, float] | None = None


def distance_nm(a: Position, b: Position) -> float:
    lat_a, lon_a, lat_b, lon_b = map(math.radians, (*a, *b))
    across = math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    haversine = math.sin((lat_b - lat_a) / 2) ** 2 + across
    return 120 * math.degrees(math.asin(math.sqrt(min(max(haversine, 0), 1))))


class PositionTracker:
    """Gives a position only where the frames so far leave no other."""

    def __init__(self, station: Position | None) -> None:
        if station and not (abs(station[0]) <= 90 and abs(station[1]) <= 180):
            raise SkyprintError("latitude runs from -90 to 90 degrees, longitude from -180 to 180")
        self._station = station
        self._tracks: OrderedDict[Hashable, _Track] = OrderedDict()

    def locate(
        self, sender: Hashable, cpr: Cpr, altitude_ft: float | None, time_s: float
    ) -> Position | None:
        track = self._track_of(sender, time_s)
        track.latest[cpr.odd, cpr.on_ground] = cpr, time_s
        if track.fix:
            last, last_s = track.fix
            position = _nearest(cpr, last)
            if distance_nm(position, last) > _SLACK_NM + _FASTEST_KT * (time_s - last_s) / 3600:
                # It jumped, so nothing from before may be paired with what follows.
                track.latest, track.fix = {(cpr.odd, cpr.on_ground): (cpr, time_s)}, None
                return None
            found: Position | None = position
        else:
            found = self._from_pair(track, cpr, time_s) or self._from_station(cpr, altitude_ft)
        if not found or abs(found[0]) > 90:
            return None
        if self._station and distance_nm(found, self._station) > _FARTHEST_NM:
            return None
        found = found[0], (found[1] + 180) % 360 - 180
        track.fix = found, time_s
        return found

    def _track_of(self, sender: Hashable, time_s: float) -> _Track:
        while self._tracks and time_s - next(iter(self._tracks.values())).heard_s > _MEMORY_S:
            self._tracks.popitem(last=False)
        track = self._tracks.setdefault(sender, _Track())
        self._tracks.move_to_end(sender)
        track.heard_s = time_s
        return track

    @staticmethod
    def _from_pair(track: _Track, cpr: Cpr, time_s: float) -> Position | None:
        other, other_s = track.latest.get((1 - cpr.odd, False), (None, 0.0))
        if cpr.on_ground or other is None or time_s - other_s > _PAIR_S:
            return None
        even, odd = (other, cpr) if cpr.odd else (cpr, other)
        position = cpr_math.airborne_position_pair(
            even.lat, even.lon, odd.lat, odd.lon, even_is_newer=not cpr.odd
        )
        reach_nm = _SLACK_NM + _FASTEST_KT * (time_s - other_s) / 3600
        if position and distance_nm(_nearest(other, position), position) <= reach_nm:
            return position
        return None

    def _from_station(self, cpr: Cpr, altitude_ft: float | None) -> Position | None:
        if not self._station:
            return None
        position = _nearest(cpr, self._station)
        # The next place with the same code must be out of radio range.
        height_ft = _HIGHEST_FT if altitude_ft is None else max(altitude_ft, 0)
        range_nm = 1.23 * math.sqrt(height_ft) + _HORIZON_MARGIN_NM
        is_sure = distance_nm(position, self._station) + range_nm < _AIRBORNE_ZONE_NM
        return position if cpr.on_ground or is_sure else None


def _nearest(cpr: Cpr, reference: Position) -> Position:
    if cpr.on_ground:
        return cpr_math.surface_position_with_ref(cpr.odd, cpr.lat, cpr.lon, *reference)
    return cpr_math.airborne_position_with_ref(cpr.odd, cpr.lat, cpr.lon, *reference)
