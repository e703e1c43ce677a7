import numpy as np

from tfga_nb.cli import demo
from tfga_nb.cli.report import Clip, write_report


def test_a_page_escapes_names_and_needs_no_other_file(tmp_path):
    tone = Clip("<script>", np.sin(np.arange(8_000, dtype=np.float32)), 8_000, {"pitch": "1273 Hz"})
    write_report(tmp_path / "page.html", "A test", "A pure tone.", {"Tone": [tone]})
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert "data:audio/wav" in page and "http:" not in page and "https:" not in page


def test_the_help_names_the_commands(tfga):
    usage = tfga("--help").out
    assert all(f"  {name} " in usage for name in ("demo", "extract", "follow", "simulate", "train", "reproduce"))


def test_copying_the_lessons_again_keeps_a_students_answers(tfga, tmp_path):
    tfga("lessons", tmp_path)
    copied = len(list(tmp_path.rglob("*.ipynb")))
    (tmp_path / "index.ipynb").write_text("my answers")
    assert f"Copied 0 notebooks, and left the {copied} " in tfga("lessons", tmp_path).out
    assert (tmp_path / "index.ipynb").read_text() == "my answers"


def test_the_demo_improves_on_the_mixture_for_both_talkers_and_writes_seven_sounds(monkeypatch, tmp_path, decoder):
    monkeypatch.setattr(demo, "calibrate", lambda trials, clean: decoder)  # the slow part, which only `follow` needs
    gains = [scores["si_sdr_improvement"] for scores in demo.demo(tmp_path).values()]
    assert len(gains) == 2 and min(gains) > 2 and len(list(tmp_path.glob("*.wav"))) == 7
