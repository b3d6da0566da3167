"""Every download here is from a server on this machine."""

import hashlib
import json
import re
import socket
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import flowio
import numpy as np
import pandas as pd
import pytest
import rdata

from harness import pages, steps
from harness.catalogue import STUDIES, Catalogue, DataSet
from harness.options import BenchmarkOptions
from harness.public import cells, events
from harness.public.download import write_new_set
from harness.public.gating_set import read_gates
from harness.public.index import PUBLIC
from harness.running import sets
from harness.scoring import results
from rarecells.errors import InputError

SOURCE = "owner/repository/commit/a folder/PBMC.RData"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """It serves a made-up `mem_pbmc`, in which CD3 is ten times the gate's number."""
    path, gate = tmp_path / "served" / SOURCE, np.repeat([1.0, 2.0], 10)
    path.parent.mkdir(parents=True)
    rdata.write_rda(path, {"PBMC": pd.DataFrame({"CD3": 10 * gate, "cluster": gate})})
    pins = {SOURCE: hashlib.sha256(path.read_bytes()).hexdigest()}
    monkeypatch.setitem(PUBLIC, "mem_pbmc", replace(PUBLIC["mem_pbmc"], sources=pins))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_set_is_converted_and_then_needs_no_network(tmp_path, mirror, closed_port):
    write_new_set("mem_pbmc", mirror, tmp_path / "first")
    write_new_set("mem_pbmc", closed_port, folder := tmp_path / "second")
    values = flowio.FlowData(folder / "pbmc.fcs").as_array()[:, 0]
    truth = pd.read_csv(folder / "pbmc.labels.csv.gz")["truth"]
    assert truth.groupby(values).value_counts().to_dict() == {(10, "CD4 T"): 10, (20, "CD8 T"): 10}
    assert not truth.is_monotonic_increasing
    assert json.loads((folder / "dataset.json").read_text())["transform"]["cofactor"] == 15
    with pytest.raises(InputError, match="is there already"):
        write_new_set("mem_pbmc", mirror, folder)


def test_a_changed_file_stops_the_benchmark_and_a_lost_one_is_left_out(tmp_path, mirror):
    (tmp_path / "served" / SOURCE).write_text("changed")
    with pytest.raises(InputError, match="does not have the checksum"):
        steps.download_set("mem_pbmc", mirror, tmp_path / "set")
    assert not (tmp_path / "set").exists()
    (tmp_path / "served" / SOURCE).unlink()
    steps.download_set("mem_pbmc", mirror, tmp_path / "set")
    assert "HTTP 404" in (tmp_path / "set" / sets.UNAVAILABLE).read_text()


def test_with_no_network_the_page_says_so_and_scores_the_simulations_over_seeds(tmp_path, closed_port):
    catalogue = Catalogue(BenchmarkOptions.check({"public": ["hipc_dc"], "peers": []}))
    steps.download_set("hipc_dc", closed_port, source := tmp_path / "data" / "hipc_dc")
    sets.prepare(replace(catalogue.sets["hipc_dc"], source=source), "truth", 0, tmp_path / "sets" / "hipc_dc")
    sets.prepare(DataSet("events", "accuracy", None, 1000, 6), "truth", 0, data := tmp_path / "sets/simulated_events")
    # It is perfect with seed 5, and calls nothing with seed 6.
    (script := tmp_path / "method.py").write_text(
        "import os, shutil, sys; shutil.copy(sys.argv[1] + '/' + os.environ['BENCHMARK_SEED'] + '.npz', sys.argv[2])"
    )
    np.savez(tmp_path / "5.npz", labels=sets.read_truth(data).cat.codes)
    np.savez(tmp_path / "6.npz", labels=np.full(1000, -1))
    pairs = [("simulated_events", "rarecells"), ("hipc_dc", "rarecells")]
    for name, method in pairs:
        trial = tmp_path / "trials" / name / method
        steps.try_script(script, tmp_path / "sets" / name, tmp_path, "", 5, 2, 1, 60, 1, trial)
    page = pages.accuracy_page(catalogue, results.collect(catalogue, tmp_path, pairs))
    assert re.match(r"- hipc_dc is left out: http://127.0.0.1.* could not be downloaded", page)
    assert "| simulated_events | 0.50 / 0.50 /" in page
    assert "development sets" not in page


def test_gates_are_read_from_bits_and_from_places(tmp_path):
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    def node(name, storage, members):
        n_events = bytes([1 << 3, 0x82, 0x01])
        return field(1, field(1, field(1, name) + field(5, n_events + bytes([2 << 3, storage]) + members)))

    bits, places = field(4, bytes([0b110, 1]) + bytes(15)), field(3, bytes([5, 0x81, 0x01]))
    message = field(2, node(b"root", 2, b"") + node(b"bits", 0, bits) + node(b"places", 1, places))
    (tmp_path / "a.pb").write_bytes(bytes([len(message)]) + message)
    found = {name: np.flatnonzero(inside).tolist() for name, inside in read_gates(tmp_path / "a.pb").items()}
    assert found == {"root": list(range(130)), "bits": [1, 2, 8], "places": [5, 129]}


def test_every_public_set_is_pinned_and_has_a_converter():
    for name, described in PUBLIC.items():
        assert callable(getattr(cells if described.kind == "cells" else events, name))
        assert described.sources
        for source, sha256 in described.sources.items():
            assert re.fullmatch(r"[^/]+/[^/]+/[0-9a-f]{40}/.+|\w+==[\d.]+", source)
            assert re.fullmatch(r"[0-9a-f]{64}", sha256)
    assert {name for needed in STUDIES.values() for name in needed} == PUBLIC.keys()
