from dataclasses import replace

import acars_signals as signals
import numpy as np
import pmt
import pytest
from flowgraphs import iq, run_chain, source_of, tag
from gnuradio import skyprint
from gnuradio.skyprint.simulation.acars_frames import acars_frame
from gnuradio.skyprint.simulation.channel import Transmission
from gnuradio.skyprint.simulation.vhf_radio import VhfRadio, draw_vhf_radio

RATE = 48e3


def message_for(frame):
    samples = iq([Transmission(0.3, frame, VhfRadio(), 65)], RATE, 1.3)
    (message,) = run_chain(samples, skyprint.acars_receiver(RATE))
    assert message["frame"] == frame.hex()
    return message


def fields(message, *keys):
    return tuple(message[key] for key in keys)


def test_downlink():
    message = message_for(acars_frame("N123AB", "H1", "7", "M01AUA0042HELLO", more_follows=True))
    assert fields(message, "identity", "sender", "mode", "ack") == ("N123AB", "aircraft", "2", None)
    assert fields(message, "label", "block_id", "msgno", "flight") == ("H1", "7", "M01A", "UA0042")
    assert fields(message, "text", "more_follows") == ("HELLO", True)


def test_an_uplink_keeps_its_whole_text():
    message = message_for(acars_frame("D-AIXA", "RA", "C", "CLEARED TO FL350", ack="4"))
    assert fields(message, "sender", "msgno", "flight", "ack") == ("ground", None, None, "4")
    assert fields(message, "text", "more_follows") == ("CLEARED TO FL350", False)


def test_a_squitter_with_control_characters_is_whole():
    message = message_for(acars_frame("\0" * 7, "SQ", "\0", "02XA\0\x1b[2J\r\nEND"))
    assert fields(message, "identity", "sender", "block_id") == (None, "ground", None)
    assert message["text"] == "02XA\0\x1b[2J\r\nEND"


def test_without_a_block_id_the_text_gives_the_direction():
    assert message_for(acars_frame("VH-OGE", "80", "", "4026QF0039/MEL"))["flight"] == "QF0039"
    assert message_for(acars_frame("VH-OGE", "80", "", "CALL COMPANY"))["sender"] == "ground"


def test_pdu_holds_the_key_up_and_measurements():
    radio = replace(VhfRadio(), carrier_hz=1234, prekey_ms=170)
    samples = iq([Transmission(0.5, acars_frame("N1"), radio, 60)], RATE, 1, noise_dbfs=-40)
    (message,) = run_chain(samples, skyprint.acars_receiver(RATE))
    level, rate = abs(message["samples"]), message["sample_rate"]
    key_up = round(message["frame_start"] - 0.170 * rate)
    assert level[: key_up - 20].mean() < 0.2 * level[key_up + 20 : key_up + 500].mean()
    assert message["offset_s"] == pytest.approx(0.5, abs=20e-6)
    assert message["carrier_offset_hz"] == pytest.approx(1234, abs=2)
    assert message["snr_db"] == pytest.approx(60 + 10 * np.log10(0.85**2 / 2 / 2400), abs=1)
    assert message["level_dbfs"] == pytest.approx(20 - 10 * np.log10(RATE), abs=0.3)
    assert fields(message, "clipped", "overlapped", "frequency_hz") == (False, False, None)


def test_clipped_and_overlapped_bursts_say_so():
    frame = acars_frame("N1", text="M01AXX0001" + "TEXT " * 30)
    sent = [Transmission(0.3, frame, VhfRadio(carrier_hz=900), 84)]
    clipped = np.clip(iq(sent, RATE, 1.2).view(np.float32), -1, 1).view(np.complex64)
    assert run_chain(clipped, skyprint.acars_receiver(RATE))[0]["clipped"]
    sent.append(Transmission(0.6, acars_frame("N2"), VhfRadio(carrier_hz=-700), 72))
    assert run_chain(iq(sent, RATE, 1.2), skyprint.acars_receiver(RATE))[0]["overlapped"]


@pytest.mark.parametrize("seed", range(10))
def test_any_message_radio_rate_and_buffer_size(seed):
    rng = np.random.default_rng(seed)
    rate = 16e3 * 20 ** rng.random()
    flaws = {"carrier_hz": rng.uniform(-3e3, 3e3), "clock_ppm": rng.choice([-500, 500])}
    radio = replace(draw_vhf_radio(rng), prekey_ms=rng.uniform(10, 190), **flaws)
    sent = [
        Transmission(0.2 + 1.1 * i, signals.random_frame(rng, length), radio, 55)
        for i, length in enumerate([0, int(rng.integers(220)), 220])
    ]
    buffer_items = int(rng.integers(5, 5000))
    messages = run_chain(
        iq(sent, rate, 3.3), skyprint.acars_receiver(rate), buffer_items=buffer_items
    )
    assert [m["frame"] for m in messages] == [each.frame.hex() for each in sent]


@pytest.mark.parametrize("rate", [8000, 11025, 12500, 44100, 192000])
@pytest.mark.parametrize("polarity", [1, -1])
def test_audio_at_any_rate_and_polarity(rate, polarity):
    frame = signals.random_frame(np.random.default_rng(1))
    audio = abs(iq([Transmission(0.3, frame, VhfRadio(), 60)], rate, 0.8))
    (message,) = run_chain(polarity * audio, skyprint.acars_receiver(rate, audio_channels=1))
    assert fields(message, "frame", "carrier_offset_hz") == (frame.hex(), None)
    assert message["samples"].dtype == np.float32


@pytest.mark.parametrize("rate", [1.024e6, 2e6, 2.048e6, 2.4e6, 2.56e6])
def test_every_channel_of_a_band_without_a_list(rate):
    rng, center_hz = np.random.default_rng(3), 131.4125e6
    edge_hz = (rate / 2 - 21e3) // 25e3 * 25e3 + 12.5e3
    offsets_hz = [edge_hz, -12.5e3, -edge_hz]
    sent = [signals.message(rng, 0.2 + 0.05 * i, 48, hz) for i, hz in enumerate(offsets_hz)]
    messages = run_chain(iq(sent, rate, 0.7), skyprint.acars_receiver(rate, center_hz))
    assert [fields(m, "frame", "frequency_hz") for m in messages] == [
        (each.frame.hex(), center_hz + each.offset_hz) for each in sent
    ]


@pytest.mark.parametrize(("rate", "center_hz"), [(48e3, 0), (1e6, 131e6), (1e6, 131.002e6)])
@pytest.mark.parametrize("carrier_hz", [0, 150, 1800])
def test_a_dc_offset_far_above_the_carrier_costs_nothing(rate, center_hz, carrier_hz):
    channel_hz = 131e6 - center_hz if center_hz else 0
    sent = [signals.message(np.random.default_rng(7), 0.4, 48, channel_hz, carrier_hz=carrier_hz)]
    samples = iq(sent, rate, 0.9)
    (clean,), (offset,) = (
        run_chain(samples + np.complex64(dc), skyprint.acars_receiver(rate, center_hz))
        for dc in (0, 0.2j)
    )
    assert offset["frame"] == clean["frame"] == sent[0].frame.hex()
    assert offset["level_dbfs"] == pytest.approx(clean["level_dbfs"], abs=0.2)


def test_a_carrier_that_is_always_on_at_zero_is_not_taken_for_dc():
    frame = acars_frame("N1")
    audio = abs(iq([Transmission(0.5, frame, VhfRadio(), 70)], RATE, 0.8))
    samples = (
        np.fft.ifft(np.fft.fft(audio) * (abs(np.fft.fftfreq(len(audio), 1 / RATE)) > 300)).real
        + 0.2
    )
    (message,) = run_chain(samples.astype(np.complex64), skyprint.acars_receiver(RATE))
    assert message["frame"] == frame.hex()


def test_one_very_strong_burst_shows_once():
    sent = [signals.message(np.random.default_rng(4), 0.2, 112, 75e3)]
    overloaded = np.clip(iq(sent, 1e6, 0.7, -50).view(np.float32), -1, 1).view(np.complex64)
    (message,) = run_chain(overloaded, skyprint.acars_receiver(1e6, 131e6))
    assert message["frequency_hz"] == 131.075e6


def test_listed_channels_only():
    rng = np.random.default_rng(5)
    sent = [signals.message(rng, 0.2, 60, offset_hz) for offset_hz in (25e3, 50e3)]
    (message,) = run_chain(
        iq(sent, 250e3, 0.7), skyprint.acars_receiver(250e3, 131.5e6, [131.55e6])
    )
    assert message["frame"] == sent[1].frame.hex()


@pytest.mark.parametrize("audio", [False, True])
def test_nine_in_ten_weak_messages_decode(audio):
    sent = signals.messages(np.random.default_rng(6), 44 if audio else 43.5, 100)
    samples = signals.audio(sent, 1) if audio else signals.iq(sent, 25e3, 1)
    receiver = skyprint.acars_receiver(
        signals.AUDIO_RATE if audio else 25e3, audio_channels=int(audio)
    )
    frames = {message["frame"] for message in run_chain(samples, receiver)}
    assert frames <= {each.frame.hex() for each in sent}
    assert len(frames) >= 90


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((7999,), "samples a second"),
        ((1e6, 131e6, [133e6]), "outside the band"),
        ((1e6, 0, [131e6]), "centre frequency"),
        ((1e6, 131.5), "in Hz"),
        ((48e3, 0, [131.55], 1), "in Hz"),
        ((48e3, 0, [131e6], 2), "each of the 2"),
        ((48e3, 0, [], 0, True, "drop"), "'wait' or 'shed'"),
    ],
)
def test_bad_settings_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        skyprint.acars_receiver(*arguments)


@pytest.mark.parametrize("named_hz", [[], [131.55e6, 131.725e6]])
def test_channels_stay_on_their_frequencies_when_the_radio_is_retuned(named_hz):
    rate, centers_hz = 400e3, [131.6e6, 131.61e6, 131.8e6, 136e6]
    channels_hz = [131.55e6, 131.55e6, 131.725e6, 136.05e6]
    parts = [
        iq([Transmission(0.2, acars_frame("N1"), radio, 65)], rate, 0.5)
        for center, channel in zip(centers_hz, channels_hz, strict=True)
        for radio in [replace(VhfRadio(), carrier_hz=channel - center)]
    ]
    tags = [tag(n * len(parts[0]), "rx_freq", pmt.to_pmt(hz)) for n, hz in enumerate(centers_hz)]
    # Some sources say zero when they do not know.
    tags.insert(1, tag(1000, "rx_freq", pmt.to_pmt(0.0)))
    receiver = skyprint.acars_receiver(rate, centers_hz[0], named_hz)
    messages = run_chain(source_of(np.concatenate(parts), tags), receiver)
    expected_hz = channels_hz[: 3 if named_hz else 4]
    assert [each["frequency_hz"] for each in messages] == expected_hz
    assert [each["offset_s"] for each in messages] == pytest.approx(
        0.2 + 0.5 * np.arange(len(expected_hz)), abs=1e-4
    )
