"""The JSON of acarsdec 4, which acars_router and ACARS Hub read."""

import functools
from typing import Any

_STX = 0x02
_BLOCK_ID_INDEX = 11
# The flight-event labels hold airports and times, four characters each, at fixed places.
_EVENT_FIELDS = {
    "Q1": {"depa": 0, "gtout": 4, "wloff": 8, "wlin": 12, "gtin": 16, "dsta": 24},
    "Q2": {"depa": 0, "eta": 4},
    "QA": {"depa": 0, "gtout": 4},
    "QB": {"depa": 0, "wloff": 4},
    "QC": {"depa": 0, "wlin": 4},
    "QD": {"depa": 0, "gtin": 4},
    "QE": {"depa": 0, "gtout": 4, "dsta": 8},
    "QF": {"depa": 0, "wloff": 4, "dsta": 8},
    "QG": {"depa": 0, "gtout": 4, "gtin": 8},
    "QH": {"depa": 0, "gtout": 4},
    "QK": {"depa": 0, "wlin": 4, "dsta": 8},
    "QL": {"dsta": 0, "gtin": 8, "depa": 13},
    "QM": {"dsta": 0, "depa": 8},
    "QN": {"dsta": 4, "eta": 8},
    "QP": {"depa": 0, "dsta": 4, "gtout": 8},
    "QQ": {"depa": 0, "dsta": 4, "wloff": 8},
    "QR": {"depa": 0, "dsta": 4, "wlin": 8},
    "QS": {"depa": 0, "dsta": 4, "gtin": 8},
    "QT": {"depa": 0, "dsta": 4, "gtout": 8, "gtin": 12},
}


def message(record: dict[str, Any]) -> dict[str, Any]:
    """Readers check the types, so what is unknown is zero or empty, never null."""
    get = record.get
    fields: dict[str, Any] = {"timestamp": round(float(sum(get("rx_time") or ())), 6)}
    if get("station"):
        fields["station_id"] = get("station")
    fields |= {
        "channel": get("channel") or 0,
        "freq": round((get("frequency_hz") or 0) / 1e6, 3),
        "level": get("level_dbfs") or 0.0,
        "noise": get("noise_dbfs") or 0.0,
        "error": get("corrected_bits") or 0,
        "mode": get("mode") or "",
        "label": get("label") or "",
    }
    is_downlink, text = get("sender") == "aircraft", get("text") or ""
    if get("block_id"):
        fields["block_id"] = get("block_id")
    if get("block_id") or is_downlink:
        fields |= {"ack": get("ack") or False, "tail": get("identity") or ""}
    if is_downlink:
        fields |= {"flight": get("flight") or "", "msgno": get("msgno") or ""}
    header_end = bytes.fromhex(get("frame") or "")[_BLOCK_ID_INDEX : _BLOCK_ID_INDEX + 2]
    if text or _STX in header_end:
        fields["text"] = text
    if get("more_follows"):
        fields["end"] = True
    if is_downlink:
        places = _EVENT_FIELDS.get(fields["label"], {})
        fields |= {key: text[at : at + 4] for key, at in places.items() if len(text) >= at + 4}
    return fields | {"app": _app()}


@functools.cache
def _app() -> dict[str, str]:
    from .._native import version

    return {"name": "gr-skyprint", "ver": version}
