import numpy as np
import pytest
from flowgraphs import iq, pdu, run_chain, run_pdus
from gnuradio import skyprint
from gnuradio.skyprint.fingerprinting.traits import ACARS_AUDIO, ADSB
from gnuradio.skyprint.simulation import mode_s_frames as frames
from gnuradio.skyprint.simulation.channel import Transmission
from gnuradio.skyprint.simulation.transponder import DESIGNS, draw_transponder
from gnuradio.skyprint.verify.bursts import Burst
from gnuradio.skyprint.verify.detector import Detector

HONEST, OTHER = 0.0, 0.5


def bursts(count, transmitter, start_s=0.0, space=ADSB, step_s=0.5, **fields):
    """`transmitter` moves the first three traits by that many population deviations."""
    rng = np.random.default_rng(int(start_s * 10))
    made = []
    for index in range(count):
        embedding = rng.normal(0, 0.01, len(space.traits))
        embedding[:3] += transmitter
        usual = {
            "identity": "ABC123",
            "sender": "aircraft",
            "df": 17,
            "offset_s": start_s + index * step_s,
        }
        variance = np.full(len(embedding), 1e-4, np.float32)
        made.append(Burst(usual | fields, space, embedding.astype(np.float32), variance))
    return made


def judge(*stretches):
    return Detector().judge([burst for stretch in stretches for burst in stretch])


def alerts(verdicts):
    return [verdict.alert for verdict in verdicts if verdict.alert]


@pytest.mark.parametrize("step_s", [1e-4, 100])
def test_enrolment_is_by_count_not_by_time(step_s):
    verdicts = judge(bursts(10, HONEST, step_s=step_s))
    assert [v.status for v in verdicts] == ["learning"] * 8 + ["consistent"] * 2
    assert [v.score is None for v in verdicts] == [True] * 8 + [False] * 2
    assert verdicts[-1].score > 0


def test_a_takeover_is_one_alarm_that_names_what_differs_and_teaches_nothing():
    verdicts = judge(bursts(20, HONEST), bursts(200, OTHER, 10), bursts(40, HONEST, 110))
    (alert,) = alerts(verdicts)
    assert (alert["kind"], alert["severity"], alert["identities"]) == (
        "changed",
        "alarm",
        ["ABC123"],
    )
    assert alert["offset_s"] < 14
    assert "carrier is 25." in alert["reason"] or "carrier is 24." in alert["reason"]
    assert (verdicts[219].status, verdicts[-1].status) == ("rogue", "consistent")
    assert verdicts[219].score < 0 < verdicts[220].score


def test_a_few_wild_bursts_raise_nothing():
    assert not alerts(judge(bursts(20, HONEST), bursts(3, 50, 10), bursts(20, HONEST, 12)))


def test_another_transmitter_on_a_new_visit_is_a_notice():
    verdicts = judge(bursts(20, HONEST), bursts(20, OTHER, 7200))
    assert [alert["severity"] for alert in alerts(verdicts)] == ["notice"]
    assert (verdicts[0].visit, verdicts[-1].visit) == (1, 2)


@pytest.mark.parametrize(
    ("unfit", "is_scored"),
    [
        ({"sender": "ground"}, False),
        ({"clipped": True}, False),
        ({"overlapped": True}, False),
        ({"corrected_bits": 3}, False),
        ({"df": 4}, True),
    ],
)
def test_unfit_bursts_never_enrol_teach_or_accuse(unfit, is_scored):
    mixed = judge(
        bursts(20, OTHER, **unfit),
        bursts(10, HONEST, 10),
        bursts(50, OTHER, 15, **unfit),
        bursts(1, HONEST, 40),
    )
    assert {(v.status, v.score) for v in mixed[:20]} == {("unverified", None)}
    assert (mixed[-2].score is not None) == is_scored
    assert mixed[-1].score == judge(bursts(10, HONEST, 10), bursts(1, HONEST, 40))[-1].score
    assert not alerts(mixed)


@pytest.mark.parametrize(
    ("space", "elsewhere"), [(ADSB, {"station": "b"}), (ACARS_AUDIO, {"channel": 1})]
)
def test_other_receivers_are_not_compared(space, elsewhere):
    verdicts = judge(bursts(20, HONEST, space=space), bursts(20, OTHER, 10, space, **elsewhere))
    assert verdicts[20].status == "learning"
    assert not alerts(verdicts)


def test_a_flood_of_addresses_evicts_no_enrolled_aircraft():
    (one,) = bursts(1, OTHER, 5)
    flood = [
        Burst(one.fields | {"identity": str(n)}, ADSB, one.embedding, one.variance)
        for n in range(1, 21_000)
    ]
    verdicts = judge(bursts(10, HONEST), flood, bursts(1, HONEST, 6))
    assert verdicts[-1].status == "consistent"


@pytest.mark.parametrize("batch", [1, 7])
def test_batching_changes_no_verdict(batch):
    stream = [
        burst
        for n in range(5)
        for start_s, transmitter in ((n / 10, n), (10 + n / 10, n + n % 2))
        for burst in bursts(20, transmitter, start_s, identity=str(n + 1))
    ]
    stream.sort(key=lambda burst: burst.time_s)
    whole, detector = Detector().judge(stream), Detector()
    pieces = [
        v for i in range(0, len(stream), batch) for v in detector.judge(stream[i : i + batch])
    ]
    assert len(alerts(whole)) == 2
    assert [(v.status, v.alert) for v in pieces] == [(v.status, v.alert) for v in whole]
    assert [v.score or 0 for v in pieces] == pytest.approx([v.score or 0 for v in whole], abs=1e-5)


@pytest.mark.parametrize("rate", [2e6, 2.4e6])
def test_wandering_transponders_are_scored_and_raise_nothing(rate):
    rng = np.random.default_rng(1)
    (wandering,) = (design for design in DESIGNS if design.typical.wander_deg)
    units = [draw_transponder(rng, wandering) for _ in range(60)]
    sent = [
        Transmission(
            2e-4 * (1 + n) + rng.random() * 1e-6, frames.squitter(1 + n % 60, n), units[n % 60], 24
        )
        for n in range(60 * 40)
    ]
    stages = skyprint.adsb_receiver(rate), skyprint.fingerprint(), skyprint.rogue_detector()
    messages = run_chain(iq(sent, rate, 0.49), *stages)
    assert "rogue" not in {message["status"] for message in messages}
    assert np.mean([message["score"] is not None for message in messages[60 * 12 :]]) > 0.9


def test_a_burst_without_an_embedding_names_the_missing_block():
    with pytest.raises(skyprint.SkyprintError, match="fingerprint block"):
        run_pdus(skyprint.rogue_detector(), [pdu(link="adsb", identity="ABC123")])
