"""Downloads, from a server on loopback."""

import hashlib
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from harness import InputError
from harness.api import Download
from harness.base.locations import cache_dir, data_dir
from harness.files import downloads

CONTENT = b"responses" * 100


@pytest.fixture
def server(serve):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(
                {"/cut": CONTENT[:99], "/wrong": CONTENT[::-1]}.get(self.path, CONTENT)
            )

        def log_message(self, *_):
            pass

    url, pin = serve(Handler), f"sha1:{hashlib.sha1(CONTENT).hexdigest()}"
    return lambda route="/good": Download("set", "a.nc", url + route, pin), requests


def test_a_file_is_downloaded_once(server):
    download, requests = server
    for _ in range(2):
        source = download().get()
    assert (source.path, source.official) == (data_dir() / "set/a.nc", True)
    assert source.sha256 == hashlib.sha256(CONTENT).hexdigest()
    assert requests == ["/good"]


@pytest.mark.parametrize("route", ["/gone", "/cut", "/wrong"])
def test_a_bad_download_keeps_nothing_and_says_where_the_file_goes(server, route):
    download = server[0](route)
    with pytest.raises(InputError) as error:
        download.get()
    assert download.url in str(error.value)
    assert str(data_dir() / "set/a.nc") in str(error.value)
    assert list((data_dir() / "set").iterdir()) == []


def test_the_users_own_copy_is_accepted_and_marked(server):
    download, requests = server
    for content, official in ((CONTENT, True), (b"mine", False)):
        Path("mine.nc").write_bytes(content)
        assert download().get(Path("mine.nc")).official is official
    assert requests == []


def test_a_wrong_file_in_the_data_folder_is_neither_used_nor_replaced(server):
    (data_dir() / "set").mkdir(parents=True)
    (data_dir() / "set/a.nc").write_bytes(b"mine")
    with pytest.raises(InputError, match="not the official file"):
        server[0]().get()
    assert (data_dir() / "set/a.nc").read_bytes() == b"mine"


def test_a_read_only_data_folder_sends_downloads_to_the_cache(server, monkeypatch):
    monkeypatch.setattr(downloads, "_writable", lambda _: False)
    assert server[0]().get().path == cache_dir() / "data/set/a.nc"
    assert not data_dir().exists()
