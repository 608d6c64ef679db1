"""The verdicts, and not only the frames, are the same however a recording was scaled or marred."""

from functools import cache

import numpy as np
import pytest
from flowgraphs import run_chain
from gnuradio import blocks, gr, skyprint
from gnuradio.skyprint.fingerprinting.physical import measure

RATES = {"adsb": 2e6, "acars": 24e3, "audio": 24e3}


@cache
def sky(kind):
    if kind == "audio":
        return abs(sky("acars"))
    duration_s = 2 if kind == "adsb" else 30
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    source = skyprint.sky_simulator(kind, RATES[kind], duration_s, aircraft=3)
    flowgraph.connect(source, sink)
    skyprint.run(flowgraph)
    return np.array(sink.data(), np.complex64)


def judged(kind, samples):
    if kind == "adsb":
        monitor = skyprint.adsb_monitor(RATES[kind])
    else:
        monitor = skyprint.acars_monitor(RATES[kind], audio_channels=int(kind == "audio"))
    return run_chain(samples, monitor, port="messages")


@cache
def clean(kind):
    return judged(kind, sky(kind))


def verdicts(messages):
    return [(each["frame"], each["status"], each["clipped"]) for each in messages]


@pytest.mark.parametrize("kind", RATES)
@pytest.mark.parametrize("peak", [1e-6, 1, 1.3, 30_000])
def test_scale_changes_no_verdict(kind, peak):
    messages = judged(kind, sky(kind) * np.float32(peak / abs(sky(kind)).max()))
    assert verdicts(messages) == verdicts(clean(kind))
    scores, expected = ([m["score"] or 0 for m in run] for run in (messages, clean(kind)))
    assert any(expected)
    assert scores == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("kind", RATES)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 0])
def test_a_burst_with_impossible_samples_is_still_measured(kind, value):
    burst = clean(kind)[0]
    for marred in (slice(None), slice(len(burst["samples"]) // 2, None, 7)):
        samples = burst["samples"].copy()
        samples[marred] = value
        where = burst["sample_rate"], burst["frame_start"], bytes.fromhex(burst["frame"])
        values, variances = measure(burst["link"], samples, *where).reshape(2, -1)
        assert np.isfinite(values).all()
        assert (variances >= 0).all()
