"""adsb_monitor and acars_monitor on sky_simulator's skies."""

import numpy as np
import pytest
from flowgraphs import run_chain
from gnuradio import gr, skyprint
from gnuradio.skyprint.blocks.collector import Collector

SKIES = {
    "adsb": {"duration_s": 6, "aircraft": 5, "takeover_s": 3},
    "acars": {"duration_s": 20, "aircraft": 3, "takeover_s": 8},
}


def watch(links, seed=1, buffer_items=10_000_000):
    flowgraph, collector, parts = gr.top_block(), Collector(), []
    for link in links:
        simulator = skyprint.sky_simulator(link, seed=seed, **SKIES[link])
        monitor = getattr(skyprint, f"{link}_monitor")(simulator.sky.sample_rate)
        simulator.set_max_noutput_items(buffer_items)
        flowgraph.connect(simulator, monitor)
        flowgraph.msg_connect(monitor, "messages", collector, "in")
        flowgraph.msg_connect(monitor, "alerts", collector, "in")
        parts.append((simulator, monitor))
    skyprint.run(flowgraph)
    return collector.records, list(parts[0][0].sky.transmissions())


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("link", SKIES)
def test_the_impostor_and_no_one_else_is_caught(link, seed):
    records, sent = watch([link], seed)
    forged = next(each for each in sent if each.impostor)
    (alert,) = (record for record in records if record["type"] == "alert")
    assert (alert["identities"], alert["link"]) == ([forged.identity], link)
    assert alert["offset_s"] > forged.time_s

    messages = [record for record in records if record["type"] == "message"]
    assert len(messages) >= 0.98 * len(sent)
    assert {m["status"] for m in messages if m["sender"] == "ground"} == {"unverified"}
    final = {m["identity"]: m["status"] for m in messages if m["sender"] == "aircraft"}
    assert final.pop(forged.identity) == "rogue"
    assert set(final.values()) == {"consistent"}


@pytest.mark.parametrize("buffer_items", [997, 10_000_000])
def test_two_monitors_into_one_sink_give_what_each_gives_alone(buffer_items):
    together, _ = watch(SKIES, buffer_items=buffer_items)
    for link in SKIES:
        alone, _ = watch([link])
        shared = [record for record in together if record["link"] == link]
        scores = [[record.pop("score", None) or 0 for record in run] for run in (alone, shared)]
        assert shared == alone
        assert scores[1] == pytest.approx(scores[0], abs=1e-4)


def test_decode_only_takes_no_fingerprint():
    monitor = skyprint.adsb_monitor(2.4e6, decode_only=True, station="roof")
    messages = run_chain(skyprint.sky_simulator(duration_s=1), monitor, port="messages")
    assert any("altitude_ft" in message for message in messages)
    assert {message["station"] for message in messages} == {"roof"}
    assert not any({"coefficients", "embedding", "status"} & message.keys() for message in messages)


def test_a_seed_gives_one_sky_with_the_carrier_clusters_of_the_real_one():
    first, again, other = (
        skyprint.sky_simulator(duration_s=0.6, aircraft=300, seed=s).sky for s in (1, 1, 2)
    )
    assert np.array_equal(next(first.samples()), next(again.samples()))
    assert not np.array_equal(next(first.samples()), next(other.samples()))
    units = {sent.transmitter for sent in first.transmissions()}
    assert np.mean([-19.5e3 < unit.carrier_hz < -15e3 for unit in units]) == pytest.approx(
        0.45, abs=0.1
    )
    assert np.mean([unit.preamble_step_deg < -120 for unit in units]) == pytest.approx(
        7 / 24, abs=0.08
    )


@pytest.mark.parametrize(
    "settings", [{"link": "ais"}, {"sample_rate": 1e6}, {"aircraft": 10**9}, {"duration_s": -1}]
)
def test_a_sky_that_cannot_be_is_refused(settings):
    with pytest.raises(skyprint.SkyprintError):
        skyprint.sky_simulator(**settings)


def test_every_block_takes_a_tilde_for_the_home_folder(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    (home / "sky.cu8").write_bytes(bytes(1000))
    (home / "model").write_text("not a model")

    assert skyprint.recording_source("~/sky.cu8", sample_rate=2e6).recording.sample_count == 500
    skyprint.adsb_monitor(2e6, registry="~/known", record="~/bursts")
    skyprint.output_sink("json", "~/log").close()
    with pytest.raises(skyprint.SkyprintError, match="is damaged, or is not a"):
        skyprint.fingerprint("~/model")
    assert {"known", "bursts", "log"} <= {each.name for each in home.iterdir()}
    assert list(tmp_path.iterdir()) == [home]
