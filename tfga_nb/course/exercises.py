"""Check a student's answer to an exercise, without ever stopping the notebook."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch


def _numbers(value: Any) -> Any:
    """Numbers in any form as one array: a tensor, an array, or lists of those."""
    if isinstance(value, list | tuple):
        return np.array([_numbers(part) for part in value])
    array = value.detach().resolve_conj().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
    return array + 0.0


def _shown(value: Any) -> str:
    try:
        array = _numbers(value)
    except (TypeError, ValueError):
        return " and ".join(map(_shown, value)) if isinstance(value, tuple) else f"a {type(value).__name__}"
    text = np.array2string(array, 100, 4, True, ", ", threshold=40, formatter={"float": "{:.5g}".format})
    return text.replace("\n", "\n      ") + (f"  (shape {array.shape})" if array.ndim else "")


def _agrees(got: Any, expected: Any, tolerance: float) -> bool:
    try:
        if isinstance(expected, tuple):
            return all(_agrees(*pair, tolerance) for pair in zip(got, expected, strict=True))
        got, expected = _numbers(got).squeeze(), _numbers(expected).squeeze()
    except (TypeError, ValueError):
        return False
    return got.shape == expected.shape and np.allclose(got, expected, tolerance, tolerance, equal_nan=True)


def _hint(got: Any, expected: Any) -> str:
    """What the mistake looks like, if it is a simple one."""
    try:
        got, expected = _numbers(got).squeeze(), _numbers(expected).squeeze()
    except (TypeError, ValueError):
        return ""
    if got.shape != expected.shape:
        return "\nThe shapes differ: check which axis you sum over or keep."
    ratios = got[expected != 0] / expected[expected != 0]
    for values, neutral, words in [(ratios, 1, "times"), ((got - expected).ravel(), 0, "more than")]:
        if values.size > 1 and np.allclose(values, values[0], 1e-3) and not np.isclose(values[0], neutral, atol=1e-3):
            return f"\nYour values are {values[0]:.4g} {words} the expected ones."
    return ""


def _call(answer: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """An answer that is written for numpy gets arrays in place of tensors."""
    try:
        return answer(*deepcopy(arguments))
    except Exception as error:
        try:
            return answer(*(one.numpy().copy() if isinstance(one, torch.Tensor) else one for one in arguments))
        except Exception:
            raise error from None


def check(
    answer: Callable[..., Any], inputs: Sequence[tuple[Any, ...]], expected: Any, tolerance: float = 1e-3
) -> None:
    """Call `answer` with each tuple of `inputs`, and print whether it is untried, wrong or right.

    `expected` is a list with the right result for each, or a function that gives it. A tuple means several results.
    """
    results = [expected(*deepcopy(arguments)) for arguments in inputs] if callable(expected) else expected
    for number, (arguments, wanted) in enumerate(zip(inputs, results, strict=True), 1):
        try:
            if _agrees(got := _call(answer, arguments), wanted, tolerance):
                continue
            outcome = "nothing; is a `return` missing?" if got is None else _shown(got) + _hint(got, wanted)
        except NotImplementedError:
            return print("Not tried yet. Replace the line with `raise` by your answer, and run this cell again.")
        except Exception as error:
            own = [one for one in traceback.extract_tb(error.__traceback__) if one.name == answer.__name__]
            outcome = f"{type(error).__name__}: {error}" + "".join(f"\nAt:       {one.line}" for one in own[-1:])
        names = [*inspect.signature(answer).parameters, *["(one more)"] * len(arguments)]
        given = "".join(f"\n  {name} = {_shown(value)}" for name, value in zip(names, arguments, strict=False))
        print(f"Wrong on case {number} of {len(inputs)}.{given}")
        return print(f"Expected: {_shown(wanted)}\nGot:      {outcome}")
    print(f"Right on all {len(inputs)} cases." if len(inputs) > 1 else "Right.")
