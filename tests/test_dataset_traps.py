"""What else lies in a download's folder, who speaks in it, and a connection that breaks."""

import hashlib
import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import miniatures
import numpy as np
import pytest
import scipy.io

from tfga_nb.recordings.datasets import open_dataset
from tfga_nb.recordings.datasets.download import unpack
from tfga_nb.recordings.datasets.fetch import fetch
from tfga_nb.recordings.datasets.layout import Download
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.reproduce import sgad


def test_cocktail_party_takes_nothing_from_the_records_other_experiments(tmp_path):
    def read():
        return {(trial.listener, trial.name): trial.eeg for trial in open_dataset("cocktail", tmp_path, listeners=[1])}

    miniatures.write_cocktail(tmp_path, tmp_path / "audio")
    expected = read()
    for experiment, run in [("Natural Speech", 1), ("Natural Speech - Reverse", 2), ("Speech in Noise", 3)]:
        (folder := tmp_path / experiment / "EEG" / "Subject1").mkdir(parents=True)
        arrays = {"eegData": np.ones((769, 128)), "mastoids": np.ones((769, 2)), "fs": 128}
        scipy.io.savemat(folder / f"Subject1_Run{run}.mat", arrays)
    np.testing.assert_equal(read(), expected)


def test_two_files_of_one_name_must_be_copies(tmp_path):
    (tmp_path / "again").mkdir()
    (tmp_path / "S1.mat").write_text("one")
    copy = shutil.copy2(tmp_path / "S1.mat", tmp_path / "again" / "s1.MAT")
    assert Download(tmp_path, "").require(["S1.mat"]) == [tmp_path / "S1.mat"]
    copy.write_text("two")
    with pytest.raises(ValueError, match="either could be meant"):
        Download(tmp_path, "").require(["S1.mat"])


@pytest.mark.parametrize(("year", "old"), [(2019, True), (2026, False)])
def test_kul_from_before_its_correction_is_pointed_out(tmp_path, caplog, year, old):
    (tmp_path / "S1.mat").write_text(f"MATLAB 5.0 MAT-file, Platform: PCWIN64, Created on: Tue Jul 20 20:19:07 {year} ")
    open_dataset("kul", tmp_path)
    assert ("70 ms" in caplog.text) == old


def test_ms_aasd_takes_its_voices_from_a_table_and_never_guesses(tmp_path):
    def voices():
        (opener,) = open_dataset("ms-aasd", tmp_path, keys="female=7,male=8", first_code=101).openers
        return [row.voices for row in opener().rows]

    miniatures.write_ms_aasd(tmp_path)
    assert voices() == [None, None]
    (tmp_path / "voices.csv").write_text("file;voice\nmale_001.wav;A\nmale_003.wav;A\nfemale_001.wav;B\n")
    with pytest.raises(ValueError, match="no voice for female_003"):
        voices()
    with (tmp_path / "voices.csv").open("a") as file:
        file.write("Female_003.wav;C\n")
    assert voices() == [("A", "B"), ("A", "C")]


def test_the_ablations_go_to_the_last_protocol_that_can_run(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(sgad, "decode_split", lambda *_: None)
    monkeypatch.setattr(sgad, "score_rules", lambda _, names, __, ablations: names.assign(ablations=ablations))
    trials = list(simulate_trials(speech, listeners=1, trials=4, seconds=1))
    experiment = sgad.SGADExperiment(decoders=("linear",), protocols=("loto", "loao", "loso"))
    jobs = sgad.jobs_for("", trials, experiment, tmp_path)
    assert {condition["protocol"]: run()["ablations"].all() for condition, _, run in jobs} == {"loto": 0, "loao": 1}


@pytest.mark.parametrize(("name", "kind"), [("../out", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)])
def test_an_archive_writes_only_plain_files_below_its_folder(tmp_path, name, kind):
    (tmp_path / "data").mkdir()
    with tarfile.open(archive := tmp_path / "data" / "speech.tar.gz", "w:gz") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, ".."
        tar.addfile(member, io.BytesIO())
    with pytest.raises(ValueError, match="leads elsewhere"):
        unpack(archive)
    assert list(tmp_path.rglob("*")) == [archive.parent, archive]


CONTENT = np.random.default_rng(0).bytes(10 << 14)
CHECKSUM = f"md5:{hashlib.md5(CONTENT).hexdigest()}"


class Unsteady(BaseHTTPRequestHandler):
    """Answers by the server's `plan`: a status, "whole" whatever was asked, or so many bytes before it hangs up."""

    def do_GET(self):
        step, first = self.server.plan.pop(0), int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.asked.append((self.headers["User-Agent"].split()[0], first))
        status = step if step in (403, 416, 429) else 206 if first and step != "whole" else 200
        body = {200: CONTENT, 206: CONTENT[first:]}.get(status, b"")
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: None if step == "whole" else step])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Unsteady) as http:
        http.asked, http.address = [], f"http://127.0.0.1:{http.server_port}/EEG.zip"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


@pytest.mark.parametrize("last", [None, "whole"])
def test_a_download_names_us_waits_for_a_busy_server_and_goes_on_where_it_broke(server, tmp_path, last):
    server.plan = [429, *7 * [1 << 14], last]
    assert fetch(server.address, CHECKSUM, tmp_path / "EEG.zip").read_bytes() == CONTENT
    assert server.asked == [("tfga_nb", blocks << 14) for blocks in (0, *range(8))]
    assert [path.name for path in tmp_path.iterdir()] == ["EEG.zip"]


def test_a_download_that_gave_up_is_taken_up_by_the_next(server, tmp_path):
    (path := tmp_path / "EEG.zip").write_text("an earlier version")
    server.plan = [1 << 15, *5 * [0], 403, None]
    for message in ("keeps breaking off", "HTTP 403"):
        with pytest.raises(OSError, match=message):
            fetch(server.address, CHECKSUM, path)
    assert path.read_text() == "an earlier version"
    assert fetch(server.address, CHECKSUM, path).read_bytes() == CONTENT and server.asked[-1][1] == 1 << 15
