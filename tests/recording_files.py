"""Recordings as recorders and people save them, and what playing them gives."""

import io
import json
import os
import struct
import tarfile
import threading
import zipfile

import av
import numpy as np
import pmt
from flowgraphs import source_of, stored
from gnuradio import blocks, gr, skyprint

VALUE_TYPES = ["u8", "i8"]
VALUE_TYPES += [f"{t}_{o}e" for t in ("u16", "i16", "u32", "i32", "f32", "f64") for o in "lb"]


def values_of(samples):
    """One row for each sample. Audio may come with a column for each channel."""
    if np.iscomplexobj(samples):
        return np.column_stack([samples.real, samples.imag]).astype(float)
    return samples.reshape(len(samples), -1).astype(float)


def stored_as(samples, value_type):
    name, _, order = value_type.partition("_")
    kind, bits, values = name[0], int(name[1:]), values_of(samples)
    if bits == 24:
        whole = np.frombuffer(stored_as(samples, "i32_le"), "u1").reshape(-1, 4)[:, 1:]
        return whole[:, :: -1 if order == "be" else 1].tobytes()
    dtype = np.dtype(f"{'>' if order == 'be' else '<'}{kind}{bits // 8}")
    if kind != "f":
        half = 2 ** (bits - 1)
        codes = (values + (kind == "u")) * half
        values = np.clip(np.rint(codes), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype).tobytes()


def chunk(name, content, size=None, mark="<"):
    size = len(content) if size is None else size
    return struct.pack(f"{mark}4sI", name, size) + content + bytes(len(content) % 2)


def auxi(frequency_hz, began=(2026, 5, 5, 1, 12, 30, 15, 250)):
    """As SDR# writes it: two Windows times, the frequency, and room for the next file's name."""
    return chunk(b"auxi", struct.pack("<8H8HI128x", *began, *began, int(frequency_hz)))


def wav(samples, rate, value_type="i16_le", size=None, before=b"", after=b"", form="plain"):
    """`size` is what the header claims. `form` is plain, extensible or RF64."""
    data, channels = stored_as(samples, value_type), values_of(samples).shape[1]
    mark, bits = ">" if value_type.endswith("be") else "<", int(value_type[1:].partition("_")[0])
    coding, stride, rate = 3 if value_type[0] == "f" else 1, channels * bits // 8, int(rate)
    layout = struct.pack(f"{mark}HIIHH", channels, rate, rate * stride, stride, bits)
    if form == "extensible":
        guid = struct.pack("<H", coding) + bytes.fromhex("000000001000800000aa00389b71")
        layout = b"\xfe\xff" + layout + struct.pack("<HHI", 22, bits, 0) + guid
    else:
        layout = struct.pack(f"{mark}H", coding) + layout
    name, body = b"RIFX" if mark == ">" else b"RIFF", b"WAVE"
    if form == "RF64":
        sizes = struct.pack("<QQQI", 0, len(data) if size is None else size, len(samples), 0)
        name, body, size = b"RF64", body + chunk(b"ds64", sizes), 0xFFFFFFFF
    body += chunk(b"fmt ", layout, mark=mark) + before
    body += struct.pack(f"{mark}4sI", b"data", len(data) if size is None else size) + data
    body += bytes(len(data) % 2) + after if after else b""
    return struct.pack(f"{mark}4sI", name, len(body) if size is None else size) + body


def sigmf_meta(datatype, rate, captures=({"sample_start": 0},), **about):
    def core(entries):
        return {f"core:{key}": value for key, value in entries.items()}

    about = {"datatype": datatype, "sample_rate": rate, "version": "1.2.0"} | about
    metadata = {"global": core(about), "captures": list(map(core, captures)), "annotations": []}
    return json.dumps(metadata, ensure_ascii=False).encode()


def archive(members, packing=""):
    """`packing` is gz, xz, zip or none."""
    buffer = io.BytesIO()
    if packing == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for name, content in members.items():
                packed.writestr(name, content)
        return buffer.getvalue()
    effort = {"gz": {"compresslevel": 1}, "xz": {"preset": 0}}.get(packing, {})
    with tarfile.open(fileobj=buffer, mode=f"w:{packing}", **effort) as packed:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def by_ffmpeg(samples, rate, container, codec, **options):
    buffer, channels = io.BytesIO(), values_of(samples).shape[1]
    layout = {1: "mono", 2: "stereo", 4: "quad"}[channels]
    values = np.frombuffer(stored_as(samples, "i16_le"), "<i2")[np.newaxis]
    frame = av.AudioFrame.from_ndarray(values.copy(), "s16", layout)
    frame.rate = int(rate)
    with av.open(buffer, "w", container, container_options=options) as file:
        file.metadata["title"] = "Zurich"
        stream = file.add_stream(codec, int(rate), layout=layout)
        file.mux([*stream.encode(frame), *stream.encode()])
    return buffer.getvalue()


def by_gnuradio(sink, *streams, tags=()):
    flowgraph = gr.top_block()
    for port, samples in enumerate(streams):
        flowgraph.connect(source_of(samples, tags), (sink, port))
    flowgraph.run()
    if hasattr(sink, "close"):
        sink.close()


def by_meta_sink(path, samples, rate, segment=1000, tags=()):
    is_iq = bool(np.iscomplexobj(samples))
    layout = (8 if is_iq else 4, str(path), rate, 1, blocks.GR_FILE_FLOAT, is_iq, segment)
    by_gnuradio(blocks.file_meta_sink(*layout), samples, tags=tags)
    return path


def saved(folder, files):
    """Returns the path of the first."""
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / next(iter(files))


def dribbled(folder, content, name="pipe"):
    """A FIFO whose first bytes come a few at a time."""

    def write():
        with (folder / name).open("wb", buffering=0) as pipe:
            for start in range(0, 300, 3):
                pipe.write(content[start : start + 3])
                os.sched_yield()
            pipe.write(content[300:])

    os.mkfifo(folder / name)
    threading.Thread(target=write, daemon=True).start()
    return folder / name


def play(*arguments, **options):
    source = skyprint.recording_source(*arguments, **options)
    channels = source.recording.audio_channels
    sinks = [blocks.vector_sink_f() for _ in range(channels)] or [blocks.vector_sink_c()]
    flowgraph = gr.top_block()
    for port, sink in enumerate(sinks):
        flowgraph.connect((source, port), sink)
    skyprint.run(flowgraph)
    tags = {(tag.offset, str(tag.key)): pmt.to_python(tag.value) for tag in sinks[-1].tags()}
    return np.squeeze([sink.data() for sink in sinks]), tags


def messages_in(link, path, *options, audio_channels=0):
    source = skyprint.recording_source(path, *options, audio_channels=audio_channels)
    if link == "adsb":
        receiver = skyprint.adsb_receiver(source.sample_rate, measure=False)
    else:
        center_hz = source.recording.frequency_hz or 0
        receiver = skyprint.acars_receiver(source.sample_rate, center_hz, [], audio_channels, False)
    flowgraph, store = gr.top_block(), blocks.message_debug()
    for port in range(audio_channels or 1):
        flowgraph.connect((source, port), (receiver, port))
    flowgraph.msg_connect(receiver, "out", store, "store")
    skyprint.run(flowgraph)
    return stored(store)
