"""The message fields of Mode S frames."""

from typing import Any

import pyModeS

from .adsb_positions import Cpr, Position, PositionTracker

_ANY_FORMAT = {"callsign": "callsign", "squawk": "squawk", "altitude": "altitude_ft"}
# Comm-B replies carry these too, but their register can only be guessed.
_SQUITTER_ONLY = {"groundspeed": "speed_kt", "track": "track_deg", "vertical_rate": "climb_fpm"}
_SQUITTER_FIELDS = _ANY_FORMAT | _SQUITTER_ONLY
_REPLY_FORMATS = {0, 4, 5, 16, 20, 21}
# The other control fields of DF18 lay the payload out differently.
_SQUITTER_FIRST_BYTES = {*range(17 << 3, 18 << 3), *(18 << 3 | cf for cf in (0, 1, 2, 5, 6))}
_SURFACE_TYPES = range(5, 9)


class AdsbFields:
    """Decodes frames in order of time. A position needs those before it."""

    def __init__(self, station: Position | None = None) -> None:
        self._positions = PositionTracker(station)

    def decode(self, frame: str, sender: tuple[str, str], time_s: float) -> dict[str, Any]:
        """The fields that this frame carries. `sender` tells one track from another."""
        first_byte = int(frame[:2], 16)
        is_squitter = first_byte in _SQUITTER_FIRST_BYTES
        if not is_squitter and first_byte >> 3 not in _REPLY_FORMATS:
            return {}
        decoded = pyModeS.Message(frame).decode()
        names = _SQUITTER_FIELDS if is_squitter else _ANY_FORMAT
        fields = {
            ours: value for name, ours in names.items() if (value := decoded.get(name)) is not None
        }
        if "track_deg" in fields:
            fields["track_deg"] = round(fields["track_deg"], 1)
        if is_squitter and "cpr_lat" in decoded:
            on_ground = decoded["typecode"] in _SURFACE_TYPES
            cpr = Cpr(decoded["cpr_format"], decoded["cpr_lat"], decoded["cpr_lon"], on_ground)
            position = self._positions.locate(sender, cpr, fields.get("altitude_ft"), time_s)
            if position:
                fields["lat_deg"], fields["lon_deg"] = round(position[0], 6), round(position[1], 6)
        return fields
