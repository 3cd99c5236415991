"""A `uri` is read only under the audio root."""

import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from streamrec.audio import sources
from streamrec.audio.pool import AnalysisPool
from streamrec.messages.events import Audio
from streamrec.messages.replies import RequestError
from streamrec.messages.values import AudioSource
from streamrec.settings import Settings


def read(uri, root):
    try:
        return sources.read_source(AudioSource(uri=str(uri)), root and str(root))
    except RequestError as error:
        return error.message


@pytest.fixture
def root(tmp_path):
    for folder in ("music/album", "music-private"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "music/album/a b.wav").write_bytes(b"inside")
    (tmp_path / "music-private/x.wav").write_bytes(b"outside")
    return tmp_path / "music"


@pytest.fixture
def url(root):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            asked.append(self.path)
            if self.path != "/music/moved.wav":
                return super().send_head()
            self.send_response(302)
            self.send_header("Location", "/music-private/x.wav")
            return self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/music"
        server.shutdown()
    assert all(path.startswith("/music/") and ".." not in path for path in asked), asked


def test_paths_under_the_root(root):
    file = root / "album/a b.wav"
    (root / "link.wav").symlink_to(file)
    (root.parent / "alias").symlink_to(root)
    for uri in ("album/a b.wav", file, file.as_uri(), "link.wav", "album/../link.wav"):
        for same_root in (root, root.as_uri(), root.parent / "alias"):
            assert read(uri, same_root) == b"inside"


def test_paths_outside_the_root(root, url):
    secret = root.parent / "music-private/x.wav"
    (root / "link.wav").symlink_to(secret)
    (root / "door").symlink_to(secret.parent)
    uris = secret, secret.as_uri(), "../music-private/x.wav", "link.wav", "door/x.wav"
    for uri in (*uris, f"{url}/album/a%20b.wav"):
        assert read(uri, root) == "`uri` is outside the audio root"


def test_no_root_no_file_and_too_large(root, monkeypatch):
    assert "needs the `audio_root` setting" in read(root / "album/a b.wav", None)
    assert "names no file" in read("absent.wav", root) and "names no file" in read("album", root)
    assert "can't be read" in read("a\0b", root)
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 5)
    assert "larger than" in read("album/a b.wav", root)


def test_a_web_root(root, url, monkeypatch):
    for uri in ("album/a b.wav", "album/a%20b.wav", f"{url}/album/a%20b.wav"):
        assert read(uri, url) == b"inside"
    for uri in ("../music-private/x.wav", "%2e%2e/music-private/x.wav", f"{url}-private/x.wav"):
        assert read(uri, url) == "`uri` is outside the audio root"
    assert "can't be read" in read("absent.wav", url)
    assert read("moved.wav", url) != b"outside"
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 5)
    assert "larger than" in read("album/a b.wav", url)


def test_an_unforeseen_fault_in_a_pool_process_costs_only_that_upload():
    unreadable = Audio("t", AudioSource(uri=5))  # past validation, so it raises a TypeError there
    with closing(AnalysisPool(Settings(audio_root="."), 1)) as pool:
        analysis = pool.analyse_upload(unreadable, (0, 0, 0)).result()
    assert "could not be read" in analysis.error
