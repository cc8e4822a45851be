import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def publish(tmp_path):
    """Serves an archive on loopback, and returns the options that fetch it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def publish(files):
        with tarfile.open(tmp_path / "data.tgz", "w:gz") as archive:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        digest = hashlib.sha256((tmp_path / "data.tgz").read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/data.tgz"
        return ["fetch", "--out", tmp_path / "out", "--sha256", digest, "--url", url]

    yield publish
    server.shutdown()
    server.server_close()


def test_it_unpacks_the_archive_and_keeps_the_users_files(bots, publish, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/valid.txt").write_text("mine")
    assert "train.txt" in bots(*publish({"convai2/train.txt": b"1 a\tb", "valid.txt": b"1 c\td"}))
    found = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert found == {"train.txt": "1 a\tb", "valid.txt": "mine"}


def test_a_bad_download_leaves_nothing(bots, publish, tmp_path):
    *command, url = publish({"train.txt": b"1 a\tb"})
    assert "nothing was unpacked" in bots(*command, url, "--sha256", "0" * 64, status=1)
    assert "404" in bots(*command, f"{url}.gone", status=1)
    assert "cannot be unpacked" in bots(*publish({"../escaped.txt": b"x"}), status=1)
    assert not list((tmp_path / "out").iterdir())
