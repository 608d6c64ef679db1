"""`skyprint link train`, `score` and `predict`."""

import csv
import io
import os
from pathlib import Path

import device_tables
import numpy as np
import pytest
from flowgraphs import cli
from gnuradio.skyprint import SkyprintError
from gnuradio.skyprint.cli import app
from gnuradio.skyprint.linking.devices import table as table_module
from gnuradio.skyprint.linking.devices.graph import device_graph
from gnuradio.skyprint.linking.devices.model import DeviceModel
from gnuradio.skyprint.linking.devices.table import (
    Device,
    address_of,
    read_pairs,
    read_table,
    table_of,
)
from gnuradio.skyprint.linking.settings import Settings
from gnuradio.skyprint.linking.spreadsheets import as_text
from sklearn.metrics import f1_score
from typer.testing import CliRunner

CLEAN = (
    "ip,rdns,as,location,user\n192.0.2.1,a.example.com,AS64500,de,Müller\n2001:db8::1,,AS64501,,\n"
)


def link(*arguments):
    result = CliRunner().invoke(app, ["link", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


def saved(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


class Site:
    """A model trained by the command, on a table that lacks the hidden devices altogether."""

    def __init__(self, folder):
        rng = np.random.default_rng(5)
        self.truth = device_tables.generate(900, rng)
        self.table, self.hidden = device_tables.split(self.truth, rng)
        self.pairs, self.same = device_tables.exam(self.truth, self.hidden, rng)
        old = table_of(device for device in self.table.devices.values() if device.user)
        new = table_of(self.table.devices[address] for address in self.hidden)
        self.all, self.old, self.new = (
            device_tables.write_table(folder / f"{name}.csv", table)
            for name, table in (("all", self.table), ("old", old), ("new", new))
        )
        self.asked = device_tables.write_pairs(folder / "pairs.csv", self.pairs)
        edges = device_tables.write_pairs(folder / "edges.csv", self.table.edges)
        self.model = folder / "model"
        link("train", self.old, "--edges", edges, "--out", self.model, "--steps", 60)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("devices"))


def test_new_devices_are_scored_without_retraining(site):
    result = cli("link", "score", site.model, site.new, site.asked, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("a,b,score,same\n")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(address_of(row["a"]), address_of(row["b"])) for row in rows] == site.pairs
    said = np.array([int(row["same"]) for row in rows])
    ipv6 = np.array([":" in row["a"] for row in rows])
    assert f1_score(site.same, said) > 0.75
    assert f1_score(site.same[ipv6], said[ipv6]) > 0.75


def test_predict_names_known_users_and_admits_strangers(site):
    rows = link("predict", site.model, site.new)
    assert rows == link("predict", site.model, site.all)
    known = {device.user for device in site.table.devices.values()}
    owners = [site.truth.devices[address_of(row["ip"])].user for row in rows]
    expected = np.array([owner if owner in known else "none of the known" for owner in owners])
    right = expected == [row["user"] for row in rows]
    confidence = np.array([float(row["confidence"]) for row in rows])
    assert len(rows) == len(site.hidden)
    assert right[expected == "none of the known"].mean() > 0.75
    assert right[expected != "none of the known"].mean() > 0.75
    assert confidence[right].mean() > confidence[~right].mean() + 0.1
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.1)
    alone = link("predict", site.model, site.new, "--table-only")
    assert {row["user"] for row in alone} == {"none of the known"}


def test_the_users_of_a_pair_and_the_order_of_rows_do_not_move_its_score(site, tmp_path):
    pairs = device_tables.write_pairs(tmp_path / "pair.csv", site.pairs[:1])
    told = site.table.updated(table_of(site.truth.devices[end] for end in site.pairs[0]))
    backwards = table_of(reversed(told.devices.values()))
    table = device_tables.write_table(tmp_path / "told.csv", backwards)
    assert link("score", site.model, table, pairs) == link("score", site.model, site.all, pairs)


@pytest.mark.parametrize("switches", [[], ["--paper"]])
def test_the_smallest_table_trains_and_its_cells_stay_text(tmp_path, switches):
    rows = "ip,user\n192.0.2.1,=1+1\n192.0.2.2,=1+1\n198.51.100.1,b\n192.0.2.3,\n"
    table, model = saved(tmp_path, rows), tmp_path / "model"
    link("train", table, "--out", model, "--steps", 2, *switches)
    assert DeviceModel.load(model).network.settings.evidence == (not switches)
    assert [row["user"] for row in link("predict", model, table)] == ["'=1+1"]
    assert link("score", model, table, device_tables.write_pairs(tmp_path / "no.csv", [])) == []


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *((f"{lead}x", f"'{lead}x") for lead in ("=", "+", "-", "@", " =")),
        ("a;=x", "a;'=x"),
        ("\t=x\x1b[2J", "\\t=x\\x1b[2J"),
        ("Müller-2", "Müller-2"),
    ],
)
def test_as_text(cell, written):
    assert as_text(cell) == written


def test_failures_name_their_cause_and_lose_nothing(site, tmp_path):
    unknown = device_tables.write_csv(tmp_path / "p.csv", "ab", [["192.0.2.1", "192.0.2.2"]])
    before = site.old.read_bytes()
    for arguments, cause in (
        (["train", site.old, "--out", site.old], "--force"),
        (["train", site.old, "--out", tmp_path / "no" / "model"], "folder that exists"),
        (["train", site.new, "--out", tmp_path / "model"], "`user` column"),
        (["score", site.model, site.all, unknown], "line 2: 192.0.2.1 is not in"),
        (["predict", site.old, site.all], "not a link model"),
    ):
        with pytest.raises(SkyprintError, match=cause):
            link(*arguments)
    assert site.old.read_bytes() == before


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        "\ufeff" + CLEAN,
        "sep=;\nOur devices, by ip address and user;;\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("ip,rdns,as", '"IP Address",rDNS,ASN').replace("a.example", "A.Example"),
        CLEAN.replace("AS64500", "64500.0").replace("AS64501", "as64501 Example Ltd"),
        CLEAN.replace(",,AS64501,,", ",N/A,AS64501,None"),
        CLEAN.replace("user\n", "user,note\n").replace("ller\n", 'ller,"two\nlines"\n'),
        CLEAN.replace("ü", "u\u0308").replace(",de,", ",\uff44\uff45,"),
        CLEAN + CLEAN.splitlines()[1],
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, variant):
    assert list(read_table(saved(tmp_path, variant)).devices.values()) == [
        Device("192.0.2.1", "a.example.com", "64500", "de", user="Müller"),
        Device("2001:db8::1", network="64501"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header line that names `ip`"),
        ("ip\n", "lists no device"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("192.0.2.1", "192.0.2.256"), "line 2: '192.0.2.256' is not an IP address"),
        (CLEAN.replace(",de,", ",Bonn, de,"), "line 2: more cells than headings"),
        (CLEAN.replace(",de,", ',"de,'), "line 2: a quote is not closed"),
        (CLEAN.replace("rdns", "User"), "two columns give `user`"),
        (CLEAN + "::ffff:192.0.2.1,,,,x\n", "lines 2 and 4: .* listed twice"),
        pytest.param("ip\n" + "x\n" * (table_module.MOST_DEVICES + 1), "more than", id="long"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(tmp_path, content, cause):
    with pytest.raises(SkyprintError, match=cause):
        read_table(saved(tmp_path, content))


@pytest.mark.parametrize("header", ["a,b\n", "Source,Target\n", "ip1,ip2\n", ""])
def test_a_list_of_pairs_needs_no_particular_header(tmp_path, header):
    pairs = read_pairs(saved(tmp_path, header + "192.0.2.1,2001:DB8:0::1\n"))
    assert [pair.addresses for pair in pairs] == [(0xFFFF_C000_0201, 0x20010DB8 << 96 | 1)]


def test_edges_come_from_the_topology_or_else_from_subnets_and_networks():
    ips = ["192.0.2.1", "192.0.2.2", "198.51.100.1", "203.0.113.1", "2001:db8::1", "2001:db8::2"]
    networks = ["", "", "7", "7", "", ""]
    devices = list(map(Device, ips, "uvwxyz", networks))

    def neighbours(links):
        links = [tuple(map(address_of, each)) for each in links]
        edges = device_graph(table_of(devices, links)).graph.views["rdns"].edges
        return [set(row[weight > 0]) for row, weight in zip(edges.index, edges.weight, strict=True)]

    assert neighbours([]) == [{1}, {0}, {3}, {2}, {5}, {4}]
    router = "203.0.113.254"
    links = [(ips[0], ips[4]), (ips[1], router), (router, ips[2])]
    assert neighbours(links) == [{4}, {2}, {1}, set(), {0}, set()]


def test_real_relays():
    if not (data := os.environ.get("SKYPRINT_TEST_DATA")):
        pytest.skip("SKYPRINT_TEST_DATA is not set, so there is no real table")
    truth, rng = read_table(Path(data) / "devices" / "tor-relays.csv"), np.random.default_rng(2027)
    table, hidden = device_tables.split(truth, rng)
    pairs, same = device_tables.exam(truth, hidden, rng)
    model = DeviceModel.train(table, Settings(steps=150))
    assert f1_score(same, model.score(table, pairs) >= model.threshold) > 0.82
    # No relay in training lacks its software, so this gap is new to the model.
    bare = table.updated(table_of(table.devices[each]._replace(software="") for each in hidden))
    assert f1_score(same, model.score(bare, pairs) >= model.threshold) > 0.5
