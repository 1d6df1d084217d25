import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lmexplainer.data.datasets import load_dataset
from lmexplainer.data.downloads import Download
from reproduction.cases import PAPER_CASES
from reproduction.ecqa import HumanExplanation, load_ecqa, read_ecqa

BODY = b"some questions\n" * 1000


@pytest.mark.parametrize(("name", "sizes"), [("csqa", [8500, 1221, 1241]), ("obqa", [4957, 500, 500])])
def test_benchmark_splits_have_their_sizes_and_share_nothing(real_data, name, sizes):
    splits = load_dataset(name)
    assert [len(questions) for questions in splits.values()] == sizes
    assert len({question.id for questions in splits.values() for question in questions}) == sum(sizes)


def test_the_papers_cases_are_where_we_say(real_data):
    where = {q.id: (f"IH{split}", q.text, q.answer) for split, qs in load_dataset("csqa").items() for q in qs}
    for question, split, _ in PAPER_CASES.values():
        assert where[question.id] == (split, question.text, question.answer)


def test_both_forms_of_ecqa_load(tmp_path, monkeypatch):
    monkeypatch.setenv("LMEXPLAINER_DATA", str(tmp_path))
    (folder := tmp_path / "ecqa").mkdir()
    (folder / "cqa_data_test.csv").write_text('q_no,taskA_pos,taskA_neg,taskB\nx,"a\nb",c,d\n')
    assert load_ecqa() == {"x": HumanExplanation(["a", "b"], ["c"], "d")}
    (folder / "ecqa.jsonl").write_text(
        '{"id": "y", "positives": ["a"], "negatives": [], "explanation": "e"}\n'
    )
    assert load_ecqa() == {"y": HumanExplanation(["a"], [], "e")}
    (folder / "ecqa.jsonl").write_text('{"id": "y", "posi')
    with pytest.raises(ValueError, match="not a whole ECQA file"):
        read_ecqa(folder / "ecqa.jsonl")


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            if server.announces_length:
                self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(server.body)

    monkeypatch.setenv("LMEXPLAINER_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("LMEXPLAINER_CACHE", str(tmp_path / "cache"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body, server.announces_length = 0, BODY, True
        server.status = 200
        url = f"http://127.0.0.1:{server.server_port}/file.txt"
        server.download = Download("set", url, hashlib.sha256(BODY).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_downloads_once(server, tmp_path):
    assert server.download.fetch() == server.download.fetch() == tmp_path / "data" / "set" / "file.txt"
    assert (server.download.fetch().read_bytes(), server.requests) == (BODY, 1)


@pytest.mark.parametrize("announces_length", [True, False])
def test_a_cut_off_download_is_not_kept(server, tmp_path, announces_length):
    server.body, server.announces_length = BODY[:5000], announces_length
    with pytest.raises(FileNotFoundError, match="Could not download"):
        server.download.fetch()
    assert not (tmp_path / "data" / "set" / "file.txt").exists()
    server.body = BODY
    assert server.download.fetch().read_bytes() == BODY


def test_a_cut_off_file_put_there_by_hand_is_refused_and_left_alone(server):
    (path := server.download.fetch()).write_bytes(BODY[:10])
    with pytest.raises(ValueError, match="cut off or altered"):
        server.download.fetch()
    assert path.read_bytes() == BODY[:10]


def test_without_a_network_the_error_names_the_address_and_the_place(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(FileNotFoundError) as error:
        server.download.fetch()
    assert server.download.url in str(error.value)
    assert str(tmp_path / "data" / "set" / "file.txt") in str(error.value)


def test_a_read_only_data_folder_is_left_alone(server, tmp_path):
    (tmp_path / "data").mkdir(0o555)
    assert server.download.fetch().is_relative_to(tmp_path / "cache")
    assert not list((tmp_path / "data").iterdir())


def test_a_refused_download_names_its_status(server):
    server.status = 403
    with pytest.raises(FileNotFoundError, match="HTTP 403 Forbidden"):
        server.download.fetch()


def test_a_web_page_is_not_kept_even_where_there_is_no_checksum(server, tmp_path):
    server.body, server.announces_length = b"\n<!DOCTYPE html><title>Sign in</title>", False
    with pytest.raises(FileNotFoundError, match="a web page came instead"):
        Download("set", server.download.url, None).fetch()
    assert [path.name for path in (tmp_path / "data" / "set").iterdir() if path.suffix != ".lock"] == []


def test_others_can_read_a_download(server):
    before = os.umask(0o022)
    try:
        assert server.download.fetch().stat().st_mode & 0o777 == 0o644
    finally:
        os.umask(before)
