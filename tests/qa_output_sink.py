import json

import pmt
import pytest
from flowgraphs import pdu, run_pdus
from gnuradio import skyprint
from gnuradio.skyprint._native import make_pdu

HOSTILE = 'A\x1b[2J\r\n"\\\0\x9b'
ALERT = {
    "type": "alert",
    "link": "acars",
    "kind": "changed",
    "severity": "alarm",
    "identities": [HOSTILE],
    "reason": HOSTILE,
}
PDUS = [
    pdu(type="message", link="adsb", frame="5d4d20237a55a6", df=11, score=None, sample_rate=2e6),
    make_pdu(
        {
            "type": "message",
            "link": "acars",
            "frame": "45",
            "text": HOSTILE,
            "rx_time": (60, 0.9999999),
        }
    ),
    make_pdu(ALERT),
]


def written(tmp_path, format_name, pdus=PDUS):
    run_pdus(skyprint.output_sink(format_name, str(tmp_path / "out")), pdus, port=None)
    return (tmp_path / "out").read_text().splitlines()


def test_json_reads_back_without_what_describes_the_samples(tmp_path):
    assert [json.loads(line) for line in written(tmp_path, "json")] == [
        {
            "type": "message",
            "link": "adsb",
            "frame": "5d4d20237a55a6",
            "df": 11,
            "score": None,
            "time": None,
        },
        {
            "type": "message",
            "link": "acars",
            "frame": "45",
            "text": HOSTILE,
            "time": "1970-01-01T00:01:01.000000Z",
        },
        ALERT | {"time": None},
    ]


def test_the_table_is_one_printable_line_each(tmp_path):
    heading, *rows = written(tmp_path, "table")
    assert heading.startswith("UTC")
    assert [row.isprintable() and row.isascii() for row in rows] == [True] * 3
    assert r"A\x1b[2J\r\n" in rows[1]
    assert "ALARM" in rows[2]


def test_avr_holds_only_mode_s_frames(tmp_path):
    assert written(tmp_path, "avr") == ["*5D4D20237A55A6;"]


def test_alerts_alone(tmp_path):
    assert [json.loads(line)["kind"] for line in written(tmp_path, "alerts")] == ["changed"]


def test_a_file_is_added_to(tmp_path):
    (tmp_path / "out").write_text("earlier\n")
    assert written(tmp_path, "avr") == ["earlier", "*5D4D20237A55A6;"]


def test_text_from_the_air_is_never_a_symbol():
    entries = pmt.car(PDUS[1])
    assert pmt.is_u8vector(pmt.dict_ref(entries, pmt.intern("text"), pmt.PMT_NIL))
    assert pmt.is_symbol(pmt.dict_ref(entries, pmt.intern("link"), pmt.PMT_NIL))


def test_a_destination_may_be_a_path_but_not_nothing(tmp_path):
    run_pdus(skyprint.output_sink("avr", tmp_path / "frames"), PDUS, port=None)
    assert (tmp_path / "frames").read_text() == "*5D4D20237A55A6;\n"
    with pytest.raises(skyprint.SkyprintError, match="needs a destination"):
        skyprint.output_sink("avr", "")


def test_a_full_disk_ends_the_run():
    with pytest.raises(skyprint.SkyprintError, match="No space left"):
        run_pdus(skyprint.output_sink("json", "/dev/full"), PDUS, port=None)


@pytest.mark.parametrize(
    "arguments", [("xml", "-"), ("json", "/no/such/folder/x"), ("json", "ftp://127.0.0.1:1")]
)
def test_a_bad_format_or_destination_is_refused(arguments):
    with pytest.raises(skyprint.SkyprintError):
        skyprint.output_sink(*arguments)
