"""PDUs and tags from a user's own blocks."""

import json

import numpy as np
import pmt
import pytest
from flowgraphs import pdu, run_chain, run_pdus, source_of, tag
from gnuradio import skyprint
from gnuradio.skyprint._native import make_pdu

FRAME = "8d4d202399108eaba8701447a40d"
GOOD = {"type": "message", "link": "adsb", "frame": FRAME, "identity": "4D2023", "offset_s": 1.5}
NO_SAMPLES = pmt.make_c32vector(0, 0)


def written(tmp_path, pdus):
    sink = skyprint.output_sink("json", str(tmp_path / "out"))
    try:
        run_pdus(sink, pdus, None)
    finally:
        sink.close()
    return [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"link": "ais"}, "`link` must be adsb or acars, not 'ais'"),
        ({"frame": "8d4g"}, "`frame` must be text in hex"),
        ({"frame": "8d4d"}, "14 or 28 hex digits, not 4"),
        ({"identity": 7}, "`identity` must be text"),
        ({"offset_s": "\x1b[2J"}, r"`offset_s` must be a number from 0 to 1e11, not '\?\[2J'"),
        ({"offset_s": -1.0}, "`offset_s` must be a number from 0"),
        ({"df": 1.5}, "`df` must be a whole number"),
        ({"clipped": 1}, "`clipped` must be true or false"),
        ({"rx_time": 1.7e9}, "`rx_time` must be a tuple"),
        ({"rx_time": (2**62, 0.0)}, "`rx_time` must be a tuple"),
        ({"identities": [1]}, "`identities` must be a list of texts"),
        ({"embedding": np.ones(2, "f4"), "embedding_variance": np.ones(3, "f4")}, "differ"),
    ],
)
def test_a_wrong_value_names_its_key_and_what_came_before_is_written(tmp_path, change, cause):
    with pytest.raises(skyprint.SkyprintError, match=f"output_sink failed: .*{cause}"):
        written(tmp_path, [pdu(**GOOD)] * 3 + [pdu(**GOOD | change)])
    assert len((tmp_path / "out").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("block", "lacking"),
    [("adsb_decoder", "offset_s"), ("fingerprint", "link"), ("rogue_detector", "offset_s")],
)
def test_a_key_that_a_block_needs_is_named(block, lacking):
    with pytest.raises(skyprint.SkyprintError, match=f"no `{lacking}`"):
        run_pdus(getattr(skyprint, block)(), [pdu(**GOOD | {lacking: None})])


def test_the_plainest_python_gives_what_a_receiver_does(tmp_path):
    plain = GOOD | {"frame": FRAME.upper(), "offset_s": 2, "rx_time": (86400, 1.25), "df": 17.0}
    (record,) = written(tmp_path, [pmt.cons(pmt.to_pmt(plain), NO_SAMPLES)])
    assert record == GOOD | {"offset_s": 2, "df": 17, "time": "1970-01-02T00:00:01.250000Z"}


def test_keys_of_the_users_own_come_out_as_valid_json(tmp_path):
    endless = pmt.make_vector(1, pmt.PMT_NIL)
    for _ in range(1000):
        endless = pmt.make_vector(1, endless)
    own = {"gain": np.array([1, np.inf], "f4"), "snr_db": np.nan, "note": "é", "pair": [1, "a"]}
    entries = pmt.dict_add(pmt.car(pdu(**GOOD | own)), pmt.intern("deep"), endless)
    (record,) = written(tmp_path, [pmt.cons(entries, NO_SAMPLES)])
    assert [record[key] for key in own] == [[1, None], None, "é", [1, "a"]]
    assert str(record["deep"]).count("[") == 8


def test_a_block_that_alters_our_pdu_in_place_is_heeded():
    ours = make_pdu(GOOD)
    pmt.set_car(ours, pmt.dict_add(pmt.car(ours), pmt.intern("link"), pmt.intern("ais")))
    with pytest.raises(skyprint.SkyprintError, match="not 'ais'"):
        run_pdus(skyprint.adsb_decoder(), [ours])


def test_a_key_that_a_stage_replaces_is_there_once():
    (message,) = run_pdus(skyprint.adsb_decoder(), [pdu(**GOOD, speed_kt=-1)])
    assert message["speed_kt"] > 0


@pytest.mark.parametrize(
    ("key", "value"),
    [("rx_gap", -1), ("rx_gap", 1.5), ("rx_gap", 2**62), ("rx_time", (1,)), ("rx_time", (1, "a"))],
)
def test_a_malformed_tag_is_named(key, value):
    source = source_of(np.zeros(5000, complex), [tag(100, key, pmt.to_pmt(value))])
    with pytest.raises(skyprint.SkyprintError, match=f"an {key} tag must hold"):
        run_chain(source, skyprint.adsb_receiver(2e6))
