import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tfga_nb.recordings.datasets.download import download


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder served on loopback, laid out like a Zenodo record and like OpenSLR."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = tmp_path / "served"
    for folder in ("api/records", "resources/31", "content/stimuli"):
        (root / folder).mkdir(parents=True)
    (root / "content/stimuli/a.wav").write_text("sound")
    (root / "S1.mat").write_text("EEG")
    shutil.make_archive(root / "stimuli", "zip", root / "content")
    shutil.make_archive(root / "resources/31/train-clean-5", "gztar", root / "content")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as http:
        address = f"http://127.0.0.1:{http.server_port}"

        def md5(name):
            return hashlib.md5((root / name).read_bytes()).hexdigest()

        files = [
            {"key": name, "checksum": f"md5:{md5(name)}", "links": {"self": f"{address}/{name}"}}
            for name in ("S1.mat", "stimuli.zip")
        ]
        (root / "api/records/21415059").write_text(
            json.dumps({"metadata": {"license": {"id": "cc-by-4.0"}}, "files": files})
        )
        (root / "resources/31/md5sum.txt").write_text(
            f"{md5('resources/31/train-clean-5.tar.gz')}  train-clean-5.tar.gz\n"
        )
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield address, root
        http.shutdown()


@pytest.mark.parametrize(("name", "licence"), [("kul", "cc-by-4.0"), ("librispeech", "CC BY 4.0")])
def test_fetches_unpacks_and_shows_the_licence(server, tmp_path, caplog, name, licence):
    download(name, tmp_path / "data", server=server[0])
    assert (tmp_path / "data/stimuli/a.wav").read_text() == "sound" and licence in caplog.text


def test_a_wrong_checksum_keeps_nothing_and_a_good_file_is_not_fetched_again(server, tmp_path):
    address, root = server
    download("kul", tmp_path / "first", ["S*.mat"], address)
    (root / "S1.mat").write_text("tampered")
    download("kul", tmp_path / "first", ["S*.mat"], address)
    assert [file.read_text() for file in (tmp_path / "first").iterdir()] == ["EEG"]
    with pytest.raises(ValueError, match="MD5"):
        download("kul", tmp_path / "second", server=address)
    assert not list((tmp_path / "second").iterdir())


def test_an_absent_record_is_named(server, tmp_path):
    with pytest.raises(OSError, match="Cannot reach"):
        download("dtu", tmp_path, server=server[0])
