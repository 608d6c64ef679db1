"""The registry: across runs, under the operator's commands, and when things go wrong."""

import json
import logging
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from flowgraphs import cli, cli_json
from gnuradio import skyprint
from gnuradio.skyprint.verify import records
from gnuradio.skyprint.verify.detector import Detector
from gnuradio.skyprint.verify.policy import Settings
from gnuradio.skyprint.verify.registry import Registry
from scripted import bursts, events, judge, story, unit

HONEST, OTHER, THIRD = unit(1), unit(2), unit(3)
NOTICE = ("changed", "notice")


@pytest.fixture
def path(tmp_path):
    """A registry that knows ABC123."""
    path = tmp_path / "new folder" / "registry.sqlite"
    run(path, bursts(40, HONEST, rx_time=(1_700_000_000, 0.0)))
    return path


def run(path, *stretches, **settings):
    registry = Registry(path, read_only=settings.get("frozen", False))
    return judge(*stretches, settings=Settings(**settings), registry=registry)


def command(path, *words, **options):
    result = cli("registry", *words, "--registry", path, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def listed(path):
    return {
        row["identity"]: row
        for row in map(json.loads, command(path, "list", "--json").splitlines())
    }


def export_of(path):
    return "".join(records.exported(Registry(path, read_only=True)))


def test_the_next_run_scores_from_its_first_burst(path):
    verdicts = run(path, bursts(20, HONEST))
    assert {(v.status, v.visit) for v in verdicts} == {("consistent", 2)}
    assert story(run(path, bursts(20, OTHER))) == [NOTICE]


def test_frozen_judges_and_changes_nothing(path):
    before = path.read_bytes()
    verdicts = run(path, bursts(40, OTHER), bursts(40, THIRD, 0.1, identity="NEW"), frozen=True)
    assert story(verdicts) == [NOTICE]
    assert {(v.status, v.score) for v in verdicts[1::2]} == {("unverified", None)}
    assert path.read_bytes() == before

    same = bursts(40, HONEST)
    for burst in same:
        burst.embedding = same[0].embedding
    scores = [v.score for v in run(path, same, frozen=True)]
    assert max(scores) - min(scores) < 1


@pytest.mark.parametrize(
    ("settings", "fields"),
    [({"setup": "airspy"}, {}), ({}, {"sample_rate": 2e6}), ({}, {"station": "b"})],
)
def test_another_set_up_is_kept_apart_with_one_line(path, caplog, settings, fields):
    with caplog.at_level(logging.WARNING):
        verdicts = run(path, bursts(40, OTHER, **fields), **settings)
    assert (verdicts[0].status, story(verdicts)) == ("learning", [])
    assert ["kept apart" in line for line in caplog.messages] == [True]
    assert not story(run(path, bursts(20, HONEST)))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_closed_fleet_refuses_strangers_and_spares(path, frozen):
    stranger, renamed = bursts(30, OTHER, identity="NEW"), bursts(30, HONEST, 10, identity="ALIAS")
    verdicts = run(path, stranger, renamed, bursts(30, THIRD, 20), closed_fleet=True, frozen=frozen)
    alerts = [(a["kind"], a["severity"], a["identities"]) for a in events(verdicts)]
    assert alerts == [
        ("unknown", "alarm", ["NEW"]),
        ("shared", "alarm", ["ALIAS", "ABC123"]),
        ("changed", "alarm", ["ABC123"]),
    ]
    assert verdicts[29].status == "rogue"
    assert story(run(path, stranger, bursts(30, HONEST), closed_fleet=True)) == [
        ("unknown", "alarm")
    ]
    command(path, "trust", "new")
    assert not story(run(path, stranger, closed_fleet=True))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_models_closed_fleet_raises_unknown_for_steady_rejection_only(path, frozen):
    own = bursts(200, OTHER, identity="OWN", recognised="OWN")
    for burst in own[::6]:
        burst.fields["recognised"] = None
    stranger = bursts(30, THIRD, identity="NEW", recognised=None)
    later = bursts(1, OTHER, 900, identity="OWN", recognised="OWN")
    verdicts = run(path, own, stranger, later, closed_fleet=True, frozen=frozen)
    assert story(verdicts) == [("unknown", "alarm"), "end"]
    assert events(verdicts)[0]["identities"] == ["NEW"]


def test_list_show_trust_and_forget(path):
    run(path, bursts(20, OTHER))
    row = listed(path)["ABC123"]
    assert [row[key] for key in ("transmitters", "has_candidate", "visits", "bursts")] == [
        1,
        True,
        2,
        60,
    ]
    assert "2023-11-14" in command(path, "list")
    (carriers,) = (
        line
        for line in command(path, "show", "abc123").splitlines()
        if line.split()[:2] == ["carrier", "kHz"]
    )
    shown = [float(word) for word in carriers.split()[2:]]
    assert shown == pytest.approx([50 * HONEST[0], 50 * OTHER[0]], abs=1)

    command(path, "trust", "ABC123")
    assert not story(run(path, bursts(40, OTHER), bursts(40, HONEST, 1000)))
    run(path, bursts(20, THIRD))
    assert b"--replace" in cli("registry", "trust", "ABC123", "--registry", path).stderr
    command(path, "trust", "ABC123", "--replace")
    assert story(run(path, bursts(20, HONEST))) == [NOTICE]

    command(path, "forget", "ABC123")
    assert run(path, bursts(1, OTHER))[0].status == "learning"


@pytest.mark.parametrize("edit", ["trust", "forget"])
def test_an_edit_reaches_a_running_receiver_and_is_not_overwritten(path, edit):
    detector = Detector(registry=Registry(path))
    assert story(detector.judge(bursts(40, OTHER))) == [NOTICE]
    command(path, edit, "ABC123")
    verdicts = detector.judge(bursts(40, OTHER, 8))
    detector.finish()
    assert (story(verdicts), verdicts[-1].status) == (["end"], "consistent")
    assert listed(path)["ABC123"]["transmitters"] == (2 if edit == "trust" else 1)


def test_text_from_the_air_stays_text(path):
    name = "\x1b[2J';--"
    run(path, bursts(10, OTHER, identity=name))
    assert name in listed(path)
    assert "\x1b" not in command(path, "list") + command(path, "show", name)


@pytest.mark.parametrize(
    "saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")]
)
def test_an_export_imports_whole(path, tmp_path, saved):
    run(path, bursts(20, OTHER), bursts(20, THIRD, identity="B"))
    text = command(path, "export")
    (tmp_path / "export").write_bytes(saved(text).encode())
    command(tmp_path / "copy", "import", tmp_path / "export")
    assert export_of(tmp_path / "copy") == text

    records.forget(Registry(path), ["B"], None)
    run(path, bursts(20, HONEST))
    command(path, "import", "-", input=text)
    assert {name: row["visits"] for name, row in listed(path).items()} == {"ABC123": 3, "B": 1}


@pytest.mark.parametrize("seed", range(20))
def test_a_spoilt_export_is_refused_whole_or_imports_as_something_usable(path, tmp_path, seed):
    rng, lines = (
        np.random.default_rng(seed),
        [json.loads(line) for line in export_of(path).splitlines()],
    )
    record = lines[rng.integers(len(lines))]
    key = list(record)[rng.integers(len(record))]
    record[key] = [None, "x", -1, 10**30, [], [[1]], {}, float("nan")][rng.integers(8)]
    (tmp_path / "export").write_text("\n".join(map(json.dumps, lines[: 2 if seed == 0 else None])))
    copy = Registry(tmp_path / "copy")
    try:
        with (tmp_path / "export").open() as file:
            records.import_from(copy, file, replace=False)
    except skyprint.SkyprintError:
        assert json.loads(export_of(copy.path))["identities"] == 0
    assert not story(run(copy.path, bursts(20, HONEST)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("PRAGMA application_id = 7", "another program"),
        ("PRAGMA user_version = 99", "later release"),
        ("UPDATE identities SET templates = x'0102'", "damaged"),
        ("UPDATE identities SET templates = zeroblob(length(templates))", "damaged"),
        ("UPDATE setups SET drift = zeroblob(8)", "damaged"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_no_sound_registry_is_named_and_left_alone(path, spoil, cause):
    if spoil:
        sqlite3.connect(path, isolation_level=None).execute(spoil)
    else:
        path.write_text("notes " * 1000)
    before = contents_of(path)
    with pytest.raises(skyprint.SkyprintError, match=cause):
        run(path, bursts(20, HONEST))
    assert contents_of(path) == before


def contents_of(path):
    try:
        return list(sqlite3.connect(path).iterdump())
    except sqlite3.DatabaseError:
        return path.read_bytes()


def test_a_locked_registry_delays_writes_and_loses_none(path):
    detector = Detector(registry=Registry(path))
    detector.judge(bursts(10, HONEST))
    holder = sqlite3.connect(path, isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    assert detector.judge(bursts(20, OTHER, 2, identity="B"))[-1].status == "consistent"
    holder.execute("COMMIT")
    detector.judge(bursts(10, HONEST, 7))
    assert "B" in listed(path)


def test_two_receivers_share_one_file(path):
    one, two = (Detector(registry=Registry(path)) for _ in range(2))
    for n in range(4):
        one.judge(bursts(10, OTHER, 2 * n, identity="B"))
        two.judge(bursts(10, THIRD, 2 * n, identity="C"))
    one.finish()
    two.finish()
    assert set(listed(path)) == {"ABC123", "B", "C"}


WRITER = """
import itertools, sys
from gnuradio.skyprint.verify.detector import Detector
from gnuradio.skyprint.verify.registry import Registry
from scripted import bursts, unit
detector = Detector(registry=Registry(sys.argv[1]))
for n in itertools.count(int(sys.argv[2])):
    detector.judge(bursts(8, unit(n), 2.0 * n, 0.01, identity=str(n)))
    print(n, flush=True)
"""


def test_it_survives_being_killed_at_any_moment(path):
    rng, known = np.random.default_rng(1), {"ABC123"}
    for turn in range(8):
        words = [sys.executable, "-c", WRITER, path, str(1000 * turn)]
        with subprocess.Popen(
            words, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True
        ) as writer:
            # An enrolment is written at the start of the next second that has a burst.
            known |= {writer.stdout.readline().strip(), writer.stdout.readline().strip()}
            writer.stdout.readline()
            time.sleep(rng.uniform(0, 0.03))
            writer.send_signal(signal.SIGKILL)
        registry = Registry(path, read_only=True)
        with registry.transaction(write=False):
            assert known <= {each.name for _, each in records.select(registry, None, None)}
    assert sqlite3.connect(path).execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert not story(run(path, bursts(20, HONEST)))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["show", "NOBODY"], "is not in"),
        (["trust", "ABC123"], "no other transmitter"),
        (["forget"], "name the identities"),
        (["forget", "ABC123", "NOBODY"], "is not in"),
        (["list", "--setup", "9"], "no set-up"),
        (["import", __file__], "not a whole registry export"),
        (["export", __file__], "exists"),
    ],
)
def test_a_wrong_command_is_one_line_and_changes_nothing(path, words, cause):
    before = export_of(path)
    result = cli("registry", *words, "--registry", path, text=True)
    assert result.returncode
    assert [cause in line for line in result.stderr.splitlines()] == [True]
    assert export_of(path) == before


@pytest.mark.parametrize(("link", "seconds"), [("adsb", 4), ("acars", 12)])
def test_the_command_line_catches_an_impostor_a_day_later(tmp_path, link, seconds):
    days = [tmp_path / f"day{day}.sigmf-meta" for day in (0, 1)]
    common = ["--duration", seconds, "--aircraft", 3]
    assert not cli("simulate", link, days[0], *common).returncode
    assert not cli("simulate", link, days[1], *common, "--day", 1, "--takeover", 0).returncode
    first, second = (cli_json(link, day, "--registry", tmp_path / "known") for day in days)
    assert {record["type"] for record in first} == {"message"}
    victim = next(
        a["core:label"]
        for a in json.loads(days[1].read_text())["annotations"]
        if "impostor" in a["core:comment"]
    )
    assert [victim] in [record["identities"] for record in second if record["type"] == "alert"]
    assert "learning" not in {record.get("status") for record in second}
