"""The ACARS receiver, beside acarsdec on the same audio if that is on PATH."""

import json
import shutil
import wave

import acars_signals as signals
import numpy as np
from gnuradio.skyprint.recordings.formats import Format
from gnuradio.skyprint.recordings.writing import encode
from gnuradio.skyprint.simulation.channel import Receiver, render
from measuring import SKYPRINT, Decoder, cpu_shares, level_for, main, plot_curves, print_table

IQ_RATE, BAND_RATE, CENTER_HZ = 25e3, 2e6, 131e6
LEVELS_DBHZ = [41, 42, 42.5, 43, 43.5, 44, 45, 46, 47, 48, 49, 50, 52]


def contents(output):
    """Each message's fields, in the one form that both programs' JSON can give."""
    return [
        (m.get("identity") or m.get("tail"), m["mode"], m["label"], m.get("block_id"),
         "".join(m.get(key) or "" for key in ("msgno", "flight", "text")))
        for m in map(json.loads, output.splitlines())
    ]  # fmt: skip


def content_of(sent):
    text = bytes(byte & 0x7F for byte in sent.frame).decode()
    return text[1:8].lstrip("."), text[0], text[9:11], text[11], text[13:-4]


def skyprint(name, *options):
    def command(path, rate):
        return [*SKYPRINT, "acars", path, "--rate", rate, "--json", *options]

    return Decoder(name, command, contents)


FROM_IQ = skyprint("skyprint", "--decode-only", "--format", "cf32")
FROM_BAND = skyprint("skyprint", "--decode-only", "--format", "cu8", "--center", CENTER_HZ)
FROM_AUDIO = [skyprint("skyprint", "--decode-only")]
if shutil.which("acarsdec"):
    FROM_AUDIO.append(
        Decoder(
            "acarsdec",
            lambda path, _: ["acarsdec", "--output", "json:file", "--sndfile", path],
            contents,
        )
    )


def write_audio(path, audio):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, signals.AUDIO_RATE, 0, "NONE", ""))
        sound.writeframes((32000 * (audio - audio.mean()) / audio.max()).astype("<i2").tobytes())


def write_band(path, sent, duration_s, seed):
    with path.open("wb") as file:
        blocks = render(sent, Receiver(BAND_RATE, -36), duration_s, seed)
        file.writelines(encode(block, Format.CU8) for block in blocks)


def tally(decoder, path, rate, sent):
    """How many came out right, and how many wrong or twice."""
    heard = decoder.decode(path, rate)
    right = len(set(heard) & set(map(content_of, sent)))
    return right, len(heard) - right


def sensitivity(folder, rng, options):
    count, results = 1000, {}
    for level in LEVELS_DBHZ:
        sent = signals.messages(rng, level, count)
        seed = int(rng.integers(1 << 32))
        signals.iq(sent, IQ_RATE, seed).tofile(folder / "iq")
        write_audio(folder / "audio.wav", signals.audio(sent, seed))
        runs = [("IQ", FROM_IQ, "iq", IQ_RATE)]
        runs += [("audio", decoder, "audio.wav", signals.AUDIO_RATE) for decoder in FROM_AUDIO]
        for source, decoder, name, rate in runs:
            results.setdefault(f"{decoder.name}, {source}", []).append(
                tally(decoder, folder / name, rate, sent)
            )

    curves = {name: [right / count for right, _ in tallies] for name, tallies in results.items()}
    rows = [
        [
            name,
            *(level_for(share, LEVELS_DBHZ, curves[name]) for share in (0.5, 0.9)),
            "{1} in {0}".format(*np.sum(tallies, axis=0)),
        ]
        for name, tallies in results.items()
    ]
    print_table("Sensitivity", ["Decoder", "dB-Hz for 50%", "dB-Hz for 90%", "Wrong"], rows)
    if options.plot:
        plot_curves(options.plot, "C/N0, dB-Hz", {"ACARS": (LEVELS_DBHZ, curves)})


def tolerance(folder, rng, options):
    cases = {
        "carrier +3 kHz, clock +500 ppm": {"carrier_hz": 3e3, "clock_ppm": 500},
        "carrier -3 kHz, clock -500 ppm": {"carrier_hz": -3e3, "clock_ppm": -500},
        "no pre-key": {"prekey_ms": 0},
        "27 bits of pre-key": {"prekey_ms": 27 / 2.4},
    }
    rows = []
    for case, flaws in cases.items():
        rows.append([case])
        for level in (43.5, 50):
            sent = signals.messages(rng, level, 300, **flaws)
            signals.iq(sent, IQ_RATE, options.seed).tofile(folder / "iq")
            rows[-1].append(f"{tally(FROM_IQ, folder / 'iq', IQ_RATE, sent)[0] / len(sent):.1%}")
    print_table("Tolerance", ["Radio", "43.5 dB-Hz", "50 dB-Hz"], rows)


def neighbours(folder, rng, options):
    rows = []
    for above_db in (None, 25, 40, 45):
        weak, strong = [], []
        for index in range(40):
            time_s, offset_hz = 0.3 + signals.SPACING_S * index, 25e3 * rng.integers(-38, 39)
            weak.append(signals.message(rng, time_s, 45, offset_hz))
            if above_db:
                strong.append(
                    signals.message(
                        rng, time_s + 1e-3, 45 + above_db, offset_hz + rng.choice([-25e3, 25e3])
                    )
                )
        sent = sorted(weak + strong, key=lambda each: each.time_s)
        write_band(folder / "band", sent, sent[-1].time_s + 1, options.seed)
        _, extra = tally(FROM_BAND, folder / "band", BAND_RATE, sent)
        right, _ = tally(FROM_BAND, folder / "band", BAND_RATE, weak)
        rows.append([f"+{above_db} dB" if above_db else "none", f"{right} of {len(weak)}", extra])
    print_table(
        "A message at 45 dB-Hz beside a neighbour", ["Neighbour", "Decoded", "Wrong or twice"], rows
    )


def cpu(folder, rng, options):
    duration_s = 60
    times_s = np.sort(rng.uniform(0.3, duration_s - 1, int(2.5 * duration_s)))
    sent = [
        signals.message(rng, t, rng.uniform(48, 75), 25e3 * rng.integers(-39, 40)) for t in times_s
    ]
    write_band(folder / "band", sent, duration_s, options.seed)
    (folder / "short").write_bytes(bytes([128]) * 4096)
    timed = [
        FROM_BAND,
        skyprint("skyprint, fingerprints", "--format", "cu8", "--center", CENTER_HZ),
    ]
    shares = cpu_shares(timed, folder / "band", folder / "short", BAND_RATE, duration_s)
    rows = [
        [
            "79 channels at 2 MS/s",
            d.name,
            f"{share:.2%}",
            f"{tally(d, folder / 'band', BAND_RATE, sent)[0]} of {len(sent)}",
        ]
        for d, share in zip(timed, shares, strict=True)
    ]

    sent = [signals.message(rng, 0.3 + 10 * index, 60) for index in range(360)]
    audio = signals.audio(sent, options.seed)
    write_audio(folder / "long.wav", audio)
    write_audio(folder / "short.wav", audio[:2000])
    rate = signals.AUDIO_RATE
    shares = cpu_shares(
        FROM_AUDIO, folder / "long.wav", folder / "short.wav", rate, len(audio) / rate
    )
    rows += [
        [
            "one channel of audio",
            d.name,
            f"{share:.3%}",
            f"{tally(d, folder / 'long.wav', rate, sent)[0]} of {len(sent)}",
        ]
        for d, share in zip(FROM_AUDIO, shares, strict=True)
    ]
    print_table("CPU", ["Input", "Decoder", "Of a core", "Decoded"], rows)


def noise(folder, rng, options):
    samples = np.concatenate(list(render([], Receiver(IQ_RATE), 3600, options.seed)))
    samples.tofile(folder / "iq")
    write_audio(folder / "audio.wav", abs(samples[::2]))
    write_band(folder / "band", [], 60, options.seed)
    runs = [
        ("an hour of IQ", FROM_IQ, "iq", IQ_RATE),
        ("a minute of 79 channels", FROM_BAND, "band", BAND_RATE),
    ]
    runs += [
        ("an hour of audio", decoder, "audio.wav", signals.AUDIO_RATE) for decoder in FROM_AUDIO
    ]
    rows = [[case, d.name, len(d.decode(folder / name, rate))] for case, d, name, rate in runs]
    print_table("Noise", ["Input", "Decoder", "False messages"], rows)


if __name__ == "__main__":
    main(__doc__, {f.__name__: f for f in (sensitivity, tolerance, neighbours, cpu, noise)})
