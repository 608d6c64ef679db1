"""The ACARS test signals.

Depth 85%, 80 random printable characters, 200 bits of pre-key, carrier within 500 Hz, clock
within 200 ppm, white noise. C/N0 is unmodulated carrier power over noise density.
"""

import string

import numpy as np
from gnuradio.skyprint.simulation.acars_frames import acars_frame
from gnuradio.skyprint.simulation.channel import Receiver, Transmission, render
from gnuradio.skyprint.simulation.vhf_radio import VhfRadio

AUDIO_RATE = 12500
SPACING_S = 0.5


def random_frame(rng, characters=80):
    tail = "N" + "".join(rng.choice(list(string.digits + string.ascii_uppercase), 5))
    text = "".join(map(chr, rng.integers(32, 127, characters)))
    return acars_frame(tail, "H1", str(rng.integers(10)), text)


def message(rng, time_s, cn0_dbhz, offset_hz=0.0, **radio):
    flaws = {"carrier_hz": rng.uniform(-500, 500), "clock_ppm": rng.uniform(-200, 200)} | radio
    return Transmission(time_s, random_frame(rng), VhfRadio(**flaws), cn0_dbhz, "", offset_hz)


def messages(rng, cn0_dbhz, count, **radio):
    times_s = 0.3 + SPACING_S * np.arange(count) + rng.uniform(0, 0.01, count)
    return [message(rng, time_s, cn0_dbhz, **radio) for time_s in times_s]


def iq(sent, rate, seed, noise_dbfs=-26.0):
    duration_s = sent[-1].time_s + 2 * SPACING_S
    return np.concatenate(list(render(sent, Receiver(rate, noise_dbfs), duration_s, seed)))


def audio(sent, seed):
    """The envelope of a channel 12.5 kHz wide, which is what acarsdec works on."""
    return np.abs(iq(sent, AUDIO_RATE, seed))
