import re
import shlex
import sys
from pathlib import Path

import miniatures
import pandas as pd
import pytest
import soundfile
from cnd_layouts import write_cnd

from tfga_nb import TFGANet
from tfga_nb.base.tables import read_results
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.table import write_table
from tfga_nb.reproduce import audit, follow, layers, table1, table2, violin
from tfga_nb.signals.eeg import as_raw

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@each_page
def test_the_python_runs_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in examples(page, "python"):
        exec(example, {})
    links = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@each_page
def test_the_commands_run(page, tfga, tmp_path, monkeypatch, speech, decoder, switching):
    lines = [shlex.split(line, comments=True) for line in "".join(examples(page, "sh")).splitlines()]
    commands = [line[1:] for line in lines if line[:1] == ["tfga"] and line != ["tfga", "demo"]]  # it has its own test
    if not commands:
        return
    monkeypatch.chdir(tmp_path)
    soundfile.write("mixture.wav", switching.mixture()[:80_000], 16_000)
    raw = as_raw(switching.eeg, 128, switching.channel_names)
    raw.annotations.append(1, 0, "11")
    raw.export("listener.bdf", verbose="error")
    write_table(simulate_trials(speech, listeners=1, trials=4, seconds=8), "study")
    write_cnd(Path("dataCND"), list(simulate_trials(speech, 0.6, 1, 2, 20, montage="biosemi16")), ["envelope"])
    decoder.save("S1.decoder")
    if not any(command[0] == "train" for command in commands):
        TFGANet.from_preset("small", blocks=1).save_pretrained("runs/study")

    def download(name, folder, only):
        miniatures.write_kul(folder, listeners=1, seconds=4, audio_rate_hz=16_000)

    monkeypatch.setattr("tfga_nb.recordings.datasets.download.download", download)
    monkeypatch.setattr("tfga_nb.reproduce.experiments.run", lambda *_, **__: pd.DataFrame())  # the arguments only
    shortened = {"train": ["--steps", 1], "evaluate": ["--no-perceptual"], "prepare": ["--workers", 1]}
    # The closed loop has its own test, in which no stream leaves the machine. Here only the arguments are read.
    for name in ("tfga_nb.cli.closed_loop.stopped_by_signals", "tfga_nb.closed_loop.replay.Replay.open"):
        monkeypatch.setattr(name, lambda *_: sys.exit(0))
    for typed in commands:
        command = [one for word in typed for one in list(map(str, Path().glob(word) if "*" in word else [])) or [word]]
        assert not tfga(*command, *shortened.get(command[0], [])).error, command


def test_the_results_page_has_the_committed_measurements():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8").replace("−", "-").replace(" %", "%")
    experiments = {"table1": table1, "table2": table2, "violin": violin, "layers": layers, "audit": audit}
    for name, experiment in {**experiments, "follow": follow}.items():
        for row in experiment.summary(read_results(name)).itertuples(index=False):
            assert " | ".join(map(str, row[:3])).replace("-0.0 ", "0.0 ") in page, name
