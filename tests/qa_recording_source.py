import json
import os
import struct
import tarfile

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, skyprint

SAMPLES = (np.random.default_rng(1).integers(-128, 128, (5001, 2)) / 128).view(complex)[:, 0]
VALUES = SAMPLES.view(float)
RAW = {
    "cu8": np.clip(np.rint(VALUES * 127.5 + 127.5), 0, 255).astype("u1"),
    "cs8": (VALUES * 128).astype("i1"),
    "cs16": (VALUES * 32768).astype("<i2"),
    "cf32": VALUES.astype("<f4"),
}


def play(*arguments, **options):
    source = skyprint.recording_source(*arguments, **options)
    channels = source.recording.audio_channels
    sinks = [blocks.vector_sink_f() for _ in range(channels)] or [blocks.vector_sink_c()]
    flowgraph = gr.top_block()
    for port, sink in enumerate(sinks):
        flowgraph.connect((source, port), sink)
    skyprint.run(flowgraph)
    tags = {(tag.offset, str(tag.key)): pmt.to_python(tag.value) for tag in sinks[0].tags()}
    return np.squeeze([sink.data() for sink in sinks]), tags


def wav(data, bits, channels=2, is_float=False, closed=True, extra=b""):
    size = channels * bits // 8
    layout = struct.pack(
        "<IHHIIHH", 16, 3 if is_float else 1, channels, 48000, 48000 * size, size, bits
    )
    body = b"WAVEfmt " + layout + extra + b"data" + struct.pack("<I", len(data) * closed) + data
    return b"RIFF" + struct.pack("<I", len(body) * closed) + body


def write_sigmf(folder, data, datatype="ci16_le", captures=({"core:sample_start": 0},), **about):
    about |= {"core:datatype": datatype, "core:sample_rate": 2e6, "core:version": "1.2.0"}
    (folder / "a.b.sigmf-meta").write_text(
        json.dumps({"global": about, "captures": captures, "annotations": []})
    )
    (folder / "a.b.sigmf-data").write_bytes(data)
    return folder / "a.b.sigmf-meta"


@pytest.mark.parametrize("raw", RAW)
def test_raw_formats_by_name_or_extension_with_the_last_sample_cut_short(tmp_path, raw):
    for name, given in ((f"Zürich 1.{raw.upper()}", ""), ("capture.bin", raw)):
        (tmp_path / name).write_bytes(RAW[raw].tobytes() + b"\1")
        samples, tags = play(tmp_path / name, given, 2e6, "2026-05-01T14:00:00.25+02:00")
        assert samples == pytest.approx(SAMPLES, abs=0.006 if raw == "cu8" else 0)
        assert tags == {(0, "rx_rate"): 2e6, (0, "rx_time"): (1777636800, 0.25)}


def test_a_file_without_a_time_ended_when_it_was_last_written(tmp_path):
    path = tmp_path / "a.cs8"
    RAW["cs8"].tofile(path)
    os.utime(path, (0, 1_000_000))
    assert play(path, sample_rate=5001 / 2)[1][0, "rx_time"] == (999_998, 0)


@pytest.mark.parametrize(
    "content",
    [
        wav(RAW["cu8"].tobytes(), 8),
        wav(RAW["cs16"].tobytes(), 16),
        wav(RAW["cs16"].tobytes() + b"\1", 16, closed=False),
        wav(RAW["cs16"].tobytes(), 16, extra=b"auxi\4\0\0\0abcd"),
        wav((VALUES * 2**31).astype("<i4").view("u1").reshape(-1, 4)[:, 1:].tobytes(), 24),
        wav(RAW["cf32"].tobytes(), 32, is_float=True),
    ],
    ids=["8", "16", "never closed", "extra chunk", "24", "float"],
)
def test_wav_as_iq_and_as_audio(tmp_path, content):
    path = tmp_path / "a.wav"
    path.write_bytes(content)
    samples, tags = play(path, "wav-iq")
    assert samples == pytest.approx(SAMPLES, abs=0.006)
    assert tags[0, "rx_rate"] == 48000
    assert np.array_equal(play(path, "wav-audio")[0], [samples.real, samples.imag])


def test_sigmf_by_either_file_or_as_an_archive_with_its_captures(tmp_path):
    captures = [
        {"core:sample_start": 0, "core:frequency": 1090e6, "core:datetime": "1970-01-01T00:01:00Z"},
        {"core:sample_start": 3000, "core:datetime": "1970-01-01T00:02:00.5Z"},
    ]
    meta = write_sigmf(tmp_path, RAW["cs16"].byteswap().tobytes(), "ci16_be", captures)
    data, archive = meta.with_suffix(".sigmf-data"), tmp_path / "packed.sigmf"
    with tarfile.open(archive, "w") as packed:
        for path in (data, meta):
            packed.add(path, f"a.b/{path.name}")
    for path in (meta, data, archive):
        samples, tags = play(path)
        assert np.array_equal(samples, SAMPLES)
        assert (tags[0, "rx_freq"], tags[0, "rx_time"], tags[3000, "rx_time"]) == (
            1090e6,
            (60, 0),
            (120, 0.5),
        )


def test_sigmf_whose_last_sample_is_cut_short(tmp_path):
    assert np.array_equal(play(write_sigmf(tmp_path, RAW["cs16"].tobytes() + b"\1"))[0], SAMPLES)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.cu8", None, "No such file"),
        ("a.cu8", b"", "is empty"),
        ("a.cu8", b"12", "--rate"),
        ("a.bin", b"12", "--format"),
        ("a.wav", b"not sound at all", "not a WAV"),
        ("a.wav", wav(bytes(8), 16), "wav-iq"),
        ("a.sigmf-meta", b"{", "SigMF"),
        ("a.sigmf-meta", b"[]", "SigMF"),
        ("a.sigmf", b"not an archive", "SigMF"),
        ("a.sigmf-data", b"1234", "SigMF"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(skyprint.SkyprintError, match=cause):
        skyprint.recording_source(tmp_path / name)


def test_sigmf_that_is_not_one_channel_of_iq_is_refused(tmp_path):
    with pytest.raises(skyprint.SkyprintError, match="real samples"):
        skyprint.recording_source(write_sigmf(tmp_path, bytes(16), "rf32_le"))
    with pytest.raises(skyprint.SkyprintError, match="more than one channel"):
        skyprint.recording_source(write_sigmf(tmp_path, bytes(16), **{"core:num_channels": 2}))
