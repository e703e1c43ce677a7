import pandas as pd
import pytest

from tfga_nb.base.files import atomic_path, existing_file, refuse_clashes, write_text
from tfga_nb.base.tables import write_csv


@pytest.fixture
def notes(tmp_path):
    write_text(tmp_path / "notes.txt", "good")
    return tmp_path / "notes.txt"


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(notes):
    with pytest.raises(OSError, match="disk full"), atomic_path(notes) as partial:
        partial.write_text("ha")
        raise OSError("disk full")
    assert [file.read_text() for file in notes.parent.iterdir()] == ["good"]


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*absent\.txt"):
        existing_file(tmp_path / "absent.txt")


def test_an_output_is_known_as_an_input_under_another_spelling(notes):
    with pytest.raises(ValueError, match="also an input"):
        refuse_clashes([notes], [notes.parent / ".." / notes.parent.name / notes.name])


def test_a_formula_is_written_as_text_and_a_negative_number_as_a_number(tmp_path):
    write_csv(tmp_path / "scores.csv", pd.DataFrame({"listener": ["=1+1", "S2"], "score": [-1.5, 2]}))
    assert (tmp_path / "scores.csv").read_text().split() == ["listener,score", "'=1+1,-1.5", "S2,2"]
