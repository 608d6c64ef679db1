import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import sigmf
from flowgraphs import COMMAND, cli, cli_json, python


@pytest.fixture(scope="module")
def adsb_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sky") / "sky.cu8"
    assert cli("simulate", "adsb", path, "--duration", 1).returncode == 0
    return path


def frames_of(records):
    return [record["frame"] for record in records]


def test_demo_shows_the_catch_on_each_link():
    result = cli("demo", text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("ALARM (changed)") == result.stdout.count("1 rogue") == 2
    alerts = [record for record in cli_json("demo") if record["type"] == "alert"]
    assert sorted(alert["link"] for alert in alerts) == ["acars", "adsb"]


def test_no_arguments_give_the_help():
    assert cli().stdout == cli("--help").stdout != b""


@pytest.mark.parametrize("link", ["adsb", "acars"])
def test_simulated_sigmf_is_valid_and_decodes_to_its_annotations(tmp_path, link):
    path = tmp_path / "sky.sigmf-meta"
    cli("simulate", link, path, "--duration", 2, "--aircraft", 3, check=True)
    recording = sigmf.fromfile(path)
    recording.validate()
    sent = [each["core:comment"].split()[-1] for each in recording.get_annotations()]
    assert len(sent) > 3
    heard = frames_of(cli_json(link, path, "--decode-only"))
    # A reply cannot be checked before its aircraft's first squitter.
    assert set(heard) <= set(sent)
    assert heard[-len(sent) // 2 :] == sent[-len(sent) // 2 :]


@pytest.mark.parametrize("holds", ["wav-iq", "wav-audio"])
def test_simulated_wav_decodes_from_a_file_and_from_standard_input(tmp_path, holds):
    path = tmp_path / "sky.wav"
    cli("simulate", "acars", path, "--duration", 2, "--format", holds, check=True)
    options = ("--format", holds, "--decode-only")
    from_file = frames_of(cli_json("acars", path, *options))
    assert len(from_file) > 3
    assert frames_of(cli_json("acars", "-", *options, input=path.read_bytes())) == from_file


def test_standard_input_and_every_spelling_of_the_rate(adsb_file):
    options = ("--format", "cu8", "--decode-only", "--start-time", "2026-01-01T00:00Z", "--rate")
    expected = cli_json("adsb", adsb_file, *options, "2400000")
    assert expected[0]["time"].startswith("2026-01-01T00:00:00.0")
    for rate in ("2.4e6", "2.4M", "2400k"):
        assert cli_json("adsb", "-", *options, rate, input=adsb_file.read_bytes()) == expected


def test_outputs_repeat_and_the_lean_path_gives_the_same_frames(adsb_file, tmp_path):
    outputs = ("--output", f"json:{tmp_path / 'a.json'}", "--output", "avr:-")
    whole = cli("adsb", adsb_file, "--rate", "2.4M", *outputs, text=True).stdout
    records = map(json.loads, (tmp_path / "a.json").read_text().splitlines())
    assert whole.split() == [f"*{frame.upper()};" for frame in frames_of(records)] != []
    lean = ("--decode-only", "--output", "avr:-")
    baseline = os.environ | {"SKYPRINT_SIMD": "baseline"}
    assert cli("adsb", adsb_file, "--rate", "2.4M", *lean, env=baseline, text=True).stdout == whole


def test_long_work_shows_a_progress_bar_on_a_terminal_only():
    program = (
        "from gnuradio.skyprint.cli import progress; progress._SHOW_AFTER_S = -1\n"
        "with progress.progress_bar('Decoding', 10) as show: show(5)"
    )
    assert python(program).stderr == ""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", program], stderr=terminal, env=environment, check=True)
    os.set_blocking(screen, False)
    assert b"50%" in os.read(screen, 4096)


def test_the_wrong_rate_says_what_to_check(adsb_file):
    result = cli("adsb", adsb_file, "--rate", "3M", "--decode-only", text=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert "check --rate" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("adsb", "SOURCE"),
        ("adsb FILE", "--rate"),
        ("adsb FILE --rate fast", "2.4M"),
        ("adsb FILE --rate 1M", "2000000"),
        ("adsb FILE --rate 2.4M --lat 50", "longitude"),
        ("adsb FILE --rate 2.4M --start-time noon", "ISO 8601"),
        ("adsb FILE --rate 2.4M --output json", "FORMAT:TO"),
        ("adsb FILE --rate 2.4M --output json:FILE", "the recording itself"),
        ("adsb FILE --rate 2.4M --output json:/dev/full", "No space left"),
        ("adsb / --rate 2.4M --format cu8", "directory"),
        ("acars FILE --rate 2.4M --output avr:-", "cannot carry"),
        ("acars FILE --rate 2.4M --center 131.5", "131.55M"),
        ("acars FILE --rate 2.4M --channel 131.55M", "--center"),
        ("simulate adsb FILE", "--force"),
        ("grc", "display"),
    ],
)
def test_a_failure_is_one_line_and_loses_nothing(adsb_file, arguments, cause):
    size = adsb_file.stat().st_size
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    words = [word.replace("FILE", str(adsb_file)) for word in arguments.split()]
    result = cli(*words, text=True, env=headless)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert (result.stdout, adsb_file.stat().st_size) == ("", size)


def test_a_live_pipe_is_decoded_as_it_comes_and_ctrl_c_ends_it(adsb_file):
    arguments = ["adsb", "-", "--format", "cu8", "--rate", "2.4M", "--decode-only", "--json"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(adsb_file.read_bytes()[:1_000_001])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["link"] == "adsb"
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130


@pytest.mark.parametrize(
    "arguments",
    ["--help", "adsb FILE --rate 2.4M --decode-only", "acars FILE --rate 2.4M --decode-only"],
)
def test_torch_is_not_needed(adsb_file, arguments):
    words = [word.replace("FILE", str(adsb_file)) for word in arguments.split()]
    program = f"import sys; sys.modules['torch'] = None; sys.argv[1:] = {words!r}; "
    program += "import gnuradio.skyprint.__main__"
    assert python(program).returncode == 0
