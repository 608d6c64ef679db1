"""The keys that a dashboard reads. Anyone may publish to a broker, so their types are checked."""

from collections.abc import Callable
from typing import Any

from ..errors import SkyprintError
from ..links import Link
from ..times import parse_time

Record = dict[str, Any]
_LONGEST_TEXT, _LONGEST_LIST = 1000, 256
_LARGEST = 1e18

#: What an `aircraft` record keeps of the messages that it stands for.
AIRCRAFT_TEXT = ("status", "callsign", "squawk", "flight", "label", "text")
AIRCRAFT_NUMBERS = (
    *("altitude_ft", "lat_deg", "lon_deg", "speed_kt", "track_deg", "climb_fpm"),
    *("snr_db", "frequency_hz"),
)
#: The counters in a `health` record, and what each counts.
HEALTH_COUNTERS = {
    "messages": "Messages decoded",
    "alerts": "Alerts raised",
    "clipped_messages": "Messages that overran the converter",
    "overflows": "Overflows that the radio reported",
    "gaps": "Breaks in the radio's samples",
    "lost_s": "Seconds of samples lost in those breaks",
    "clock_steps": "Times that the host's clock was set",
    "reopenings": "Times that the radio was reopened",
    "shed_fingerprints": "Messages passed on with no fingerprint, for lack of time",
    "shed_samples": "Samples dropped for lack of time",
}
HEALTH_GAUGES = {
    "messages_per_s": "Recent message rate",
    "noise_dbfs": "Noise floor",
    "clipping": "Share of recent samples at the converter's limit",
}
#: Lists with one entry for each of `outputs`.
OUTPUT_FIGURES = ("connections", "dropped_messages", "waiting_alerts", "lost_alerts")


def _text(value: object) -> str | None:
    # Half a surrogate pair is valid JSON, and cannot be encoded again.
    is_text = isinstance(value, str)
    return str(value)[:_LONGEST_TEXT].encode(errors="replace").decode() if is_text else None


def _number(value: Any) -> Any:
    return value if type(value) in (int, float) and abs(value) < _LARGEST else None


def _list_of(item: Callable[[object], Any]) -> Callable[[object], list[Any] | None]:
    return lambda value: list(map(item, value[:_LONGEST_LIST])) if type(value) is list else None


_READERS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(("type", "link", "station", "identity", "sender", *AIRCRAFT_TEXT), _text),
    **dict.fromkeys(("incident", "kind", "severity", "reason", "state", "problem", "radio"), _text),
    **dict.fromkeys((*AIRCRAFT_NUMBERS, *HEALTH_COUNTERS, *HEALTH_GAUGES, "duration_s"), _number),
    **dict.fromkeys(("identities", "traits", "units", "outputs"), _list_of(_text)),
    **dict.fromkeys(("enrolled", "tolerance", "heard", *OUTPUT_FIGURES), _list_of(_number)),
}


def checked(record: object) -> Record | None:
    """The known keys that hold the right type, with `time` in Unix seconds. None if unusable."""
    if not isinstance(record, dict):
        return None
    read = ((key, _READERS[key](value)) for key, value in record.items() if key in _READERS)
    kept = {key: value for key, value in read if value is not None}
    try:
        kept["time"] = sum(parse_time(record["time"]))
    except (KeyError, TypeError, OverflowError, SkyprintError):
        return None
    kept["identities"] = list(filter(None, kept.get("identities", ())))
    return kept if kept.get("link") in tuple(Link) else None


def news_of_aircraft(message: Record) -> Record | None:
    """What a message tells of the aircraft that it names. An uplink tells nothing."""
    is_relayed = message.get("sender") == "ground"
    if not message.get("identity") or (is_relayed and message["link"] == Link.ACARS):
        return None
    keys = (*AIRCRAFT_TEXT, *AIRCRAFT_NUMBERS)
    news = {key: value for key in keys if (value := message.get(key)) is not None}
    if is_relayed:
        # These would be the relay's.
        news.pop("status", None)
        news.pop("snr_db", None)
    return news
