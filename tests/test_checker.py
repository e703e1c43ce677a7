import numpy as np
import pytest
import torch

from tfga_nb.course.exercises import check

INPUTS = [(torch.tensor([0.0, 2]),), (torch.tensor([1.0, 3]),)]


def untried(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    "answer",
    [
        lambda x: 2 * x,
        lambda x: [2 * one for one in x],
        lambda x: (2 * x).tolist(),
        lambda x: (2 * x).long()[:, None],
        lambda x: x.mul_(2).requires_grad_(),
        lambda x: np.sum([x.astype(float)] * 2, axis=0),
    ],
)
def test_any_right_form_is_taken(answer, capsys):
    check(answer, INPUTS, lambda x: x + x)
    assert capsys.readouterr().out == "Right on all 2 cases.\n"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (untried, "Not tried yet"),
        (lambda x: x**2, "Wrong on case 2 of 2.\n  x = [1, 3]  (shape (2,))\nExpected: [2, 6]"),
        (lambda x: x**2, "Got:      [1, 9]"),
        (lambda x: 2 * x.repeat(2, 1), "(shape (2, 2))"),
        (lambda x: None, "`return` missing"),
        (lambda x: x[5], "IndexError"),
        (lambda: 0, "TypeError"),
        (lambda x: "twice", "a str"),
        (lambda x: x[5], "At:       (lambda x: x[5]"),
        (lambda x: x.sum(), "shapes differ"),
        (lambda x: 2 * x + 1, "1 more than"),
        (lambda x: x * np.nan, "nan"),
    ],
)
def test_what_is_not_right_is_told_apart(answer, said, capsys):
    check(answer, INPUTS, [[0, 4], [2, 6]])
    assert said in capsys.readouterr().out


@pytest.mark.parametrize(("got", "verdict"), [([[1, 2], 3], "Right"), ((3, [1, 2]), "Wrong"), ([[1, 2]], "Wrong")])
def test_several_results(got, verdict, capsys):
    check(lambda: got, [()], [([1, 2], 3)])
    assert capsys.readouterr().out.startswith(verdict)


def test_a_constant_factor_is_named(capsys):
    check(lambda x: 3 * x, INPUTS[1:], [[2, 6]])
    assert "1.5 times" in capsys.readouterr().out
