"""The choices that a simulated sky offers. They load without NumPy, so that help is quick."""

from enum import StrEnum


class Attack(StrEnum):
    #: The transmitter of any other aircraft.
    AIRCRAFT = "aircraft"
    #: A unit of the victim's design.
    TWIN = "twin"
    SDR = "sdr"
    TUNED_SDR = "tuned-sdr"
    #: A tuned one with the bandwidth to send a transponder's edges.
    FAST_SDR = "fast-sdr"
    REPLAY = "replay"


class Filter(StrEnum):
    RAISED_COSINE = "raised-cosine"
    BUTTERWORTH = "butterworth"
    NARROW = "narrow"
    DULL = "dull"
    TILTED = "tilted"
    CHEBYSHEV = "chebyshev"
