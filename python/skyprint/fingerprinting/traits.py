"""The physical traits of a transmitter, and how much each is expected to vary.

These are broad priors from the standards' tolerances and from off-air recordings. Each track
widens them for itself where its transmitter proves less steady.
"""

from dataclasses import dataclass

from ..links import Link


@dataclass(frozen=True)
class Trait:
    #: The coefficient of the meter that it is read from.
    coefficient: str
    label: str
    unit: str
    typical: float
    #: Standard deviations: between transmitters, between visits, and from burst to burst.
    population: float
    visit: float
    burst: float
    #: How much it scatters for each degree by which a restless phase does.
    with_phase: float = 0.0


@dataclass(frozen=True)
class FingerprintSpace:
    """What the entries of an embedding mean. They count population deviations from typical."""

    model_id: str
    link: Link
    traits: tuple[Trait, ...]
    #: Audio has been through a radio of its own, so its channels are never compared.
    per_channel: bool = False


# fmt: off
#         coefficient           label                    unit   typical  pop.  visit burst phase
_TRANSPONDER = (
    Trait("carrier_hz",         "carrier",               "kHz",     0,   50,    2.6,  0.7, 0.25),
    Trait("preamble_step_deg",  "preamble phase step",   "deg",   -30,   70,    2,    2.5, 1.2),
    Trait("preamble_gain_db",   "preamble gain",         "dB",      0,    0.6,  0.07, 0.15, 0.02),
    Trait("early_bow_deg",      "phase bow",             "deg",     0,    6,    0.3,  0.5, 1),
    Trait("early_settling_deg", "phase settling",        "deg",     0,    5,    0.3,  0.5, 1),
    Trait("early_ripple_deg",   "phase ripple",          "deg",     0,    4,    0.3,  0.5, 1),
    Trait("late_turn_hz",       "carrier drift",         "kHz",     0,    3,    0.15, 0.2, 0.35),
    Trait("late_bow_deg",       "late phase bow",        "deg",     0,    4,    0.3,  0.5, 1),
    Trait("wander_deg2",        "phase wander",          "deg rms", 3,   15,    0.5,  0.8, 1),
    Trait("roughness_deg2",     "phase roughness",       "deg rms", 3,    5,    0.7,  1.2, 0.2),
    Trait("droop_db",           "droop",                 "dB",      0.2,  0.5,  0.05, 0.1),
    Trait("width_ns",           "pulse width error",     "ns",      0,   40,    4,    6),
    Trait("sharpness_pct",      "edge sharpness",        "%",       0,    8,    0.5,  1.0),
    Trait("skew_pct",           "edge skew",             "%",       0,    4,    0.5,  1.0),
    Trait("pull_deg",           "phase pull in a pulse", "deg",     0,    4,    0.4,  0.6),
    Trait("edge_phase_deg",     "phase at pulse edges",  "deg",     0,   10,    1,    2),
    Trait("leakage_pct",        "level between pulses",  "%",       0,    3,    0.5,  0.8),
)

_VHF_CARRIER = (
    Trait("carrier_hz",    "carrier",          "ppm",  0,    6,   0.7, 0.5),
    Trait("settling_hz",   "carrier settling", "Hz",   0,   60,   4,   5),
    Trait("depth_pct",     "modulation depth", "%",   88,    8,   0.8, 1.0),
    Trait("am_to_pm_deg",  "AM-to-PM",         "deg",  0,    6,   0.4, 0.5),
    Trait("key_up_ms",     "key-up time",      "ms",   0.8,  1.2, 0.05, 0.08),
    Trait("overshoot_pct", "key-up overshoot", "%",    0,    8,   1,   2),
    Trait("droop_pct",     "level droop",      "%/s",  0,   25,   5,  15),
)
_VHF_TONES = (
    Trait("clock_ppm",                "tone clock",           "ppm",  0, 100,   8,    15),
    Trait("tilt_db",                  "tilt between tones",   "dB",   0,   1.5, 0.08,  0.15),
    Trait("tone_phase_deg",           "tone phase",           "deg",  0,  35,   1.5,   3),
    Trait("second_harmonic_pct",      "second harmonic",      "%",    0,   3,   0.3,   0.5),
    Trait("second_harmonic_skew_pct", "second harmonic skew", "%",    0,   3,   0.3,   0.5),
    Trait("third_harmonic_pct",       "third harmonic",       "%",    0,   2,   0.2,   0.4),
    Trait("third_harmonic_skew_pct",  "third harmonic skew",  "%",    0,   2,   0.2,   0.4),
    Trait("prekey_ms",                "pre-key",              "ms",  75,  25,   1,     4),
)
# fmt: on

ADSB = FingerprintSpace("physical-adsb-1", Link.ADSB, _TRANSPONDER)
ACARS_IQ = FingerprintSpace("physical-acars-1", Link.ACARS, _VHF_CARRIER + _VHF_TONES)
ACARS_AUDIO = FingerprintSpace("physical-acars-audio-1", Link.ACARS, _VHF_TONES, per_channel=True)
SPACES = {space.model_id: space for space in (ADSB, ACARS_IQ, ACARS_AUDIO)}
