import numpy as np
import pytest
from flowgraphs import pdu, run_pdus
from gnuradio import skyprint
from gnuradio.skyprint.simulation import mode_s_frames as frames

# The worked examples of Junzi Sun's "The 1090 Megahertz Riddle".
EVEN, ODD = "8d40621d58c382d690c8ac2863a7", "8d40621d58c386435cc412692ad6"
SURFACE = "8c4841753a9a153237aef0f275be"


def decode(timed_frames, *station):
    pdus = [
        pdu(
            type="message",
            link="adsb",
            frame=frame,
            identity=frame[2:8],
            sender="aircraft",
            offset_s=float(time_s),
        )
        for time_s, frame in timed_frames
    ]
    return run_pdus(skyprint.adsb_decoder(*station), pdus)


def position_of(message):
    return (message["lat_deg"], message["lon_deg"]) if "lat_deg" in message else None


def report(lat_deg, lon_deg, odd):
    return frames.squitter(1, frames.position(lat_deg, lon_deg, 35000, odd)).hex()


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        ("8d4840d6202cc371c32ce0576098", {"callsign": "KLM1023"}),
        ("8d485020994409940838175b284f", {"speed_kt": 159, "track_deg": 182.9, "climb_fpm": -832}),
        ("280010248c796b", {"squawk": "0112"}),
        ("20000f1f684a6c", {"altitude_ft": 23375}),
        ("5d4d20237a55a6", {}),
        (frames.non_transponder_squitter(1, frames.identification("X"), 4).hex(), {}),
    ],
)
def test_fields(frame, expected):
    (message,) = decode([(0, frame)])
    given = {"type", "link", "frame", "identity", "sender", "offset_s", "samples"}
    assert {key: message[key] for key in message.keys() - given} == expected


def test_a_position_needs_a_recent_pair():
    first, second = decode([(0, ODD), (2, EVEN)])
    assert position_of(first) is None
    assert position_of(second) == pytest.approx((52.2572, 3.91937), abs=1e-4)
    assert position_of(decode([(0, ODD), (11, EVEN)])[1]) is None


def test_the_station_places_one_frame_only_where_no_other_place_is_in_range():
    assert position_of(decode([(0, EVEN)], 52.3, 4.0)[0]) == pytest.approx(
        (52.2572, 3.91937), abs=1e-4
    )
    assert position_of(decode([(0, EVEN)], 48.5, 4.0)[0]) is None


def test_a_surface_position_needs_the_station():
    assert position_of(decode([(0, SURFACE)])[0]) is None
    assert position_of(decode([(0, SURFACE)], 51.99, 4.375)[0]) == pytest.approx(
        (52.3206, 4.7357), abs=1e-3
    )


def test_a_jump_gives_no_position_that_was_never_sent():
    places = [(50, 8), (50, 8), (54.3, 9.1), (54.3, 9.1)]
    found = [position_of(m) for m in decode([(i, report(*p, i % 2)) for i, p in enumerate(places)])]
    assert found == [
        None,
        pytest.approx(places[1], abs=1e-3),
        None,
        pytest.approx(places[3], abs=1e-3),
    ]


def test_positions_anywhere_on_earth_read_back():
    for place in np.random.default_rng(1).uniform((-85, -180), (85, 180), (25, 2)):
        messages = decode([(i, report(*place, i % 2)) for i in range(3)])
        assert position_of(messages[2]) == pytest.approx(tuple(place), abs=1e-3)


def test_other_pdus_pass_unchanged():
    (message,) = run_pdus(skyprint.adsb_decoder(), [pdu(link="acars", frame="45ae")])
    assert set(message) == {"link", "frame", "samples"}


@pytest.mark.parametrize("station", [(50, None), (91, 0), (0, float("nan"))])
def test_a_bad_station_is_refused(station):
    with pytest.raises(skyprint.SkyprintError, match="latitude"):
        skyprint.adsb_decoder(*station)
