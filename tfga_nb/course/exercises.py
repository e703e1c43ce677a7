"""Check an exercise, expect a refusal, and play with a slider."""

import io
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any


def attempt(check: Callable[[], object]) -> None:
    """Run an exercise's check and say how it went, without stopping the notebook."""
    try:
        check()
    except Exception as error:
        print(f"Not yet: {str(error).strip().splitlines()[0]}" if str(error).strip() else "Not yet.")
    else:
        print("Right!")


def answered(value: object) -> None:
    """Stop a check whose answer is still `...`."""
    if value is ...:
        raise NotImplementedError


def refusal(call: Callable[[], object]) -> str:
    """The message with which `call` refuses its input. It is an error if it does not."""
    try:
        call()
    except (ValueError, OSError) as error:
        return str(error)
    raise AssertionError("The call was expected to refuse its input.")


def picture(figure: Any) -> Any:
    """A figure as an image, which any notebook shows, whether or not pyplot made it."""
    from IPython.display import Image
    from matplotlib import pyplot

    figure.savefig(file := io.BytesIO(), format="png")
    pyplot.close(figure)
    return Image(file.getvalue())


def slider(draw: Callable[[Any], Any], label: str, values: Sequence[Any], start: Any) -> None:
    """Show the figure that `draw(start)` returns and, with ipywidgets installed, a slider over `values`."""
    from IPython.display import display

    shown = display(picture(draw(start)), display_id=True)
    if not find_spec("ipywidgets"):
        print("For a slider here: pip install ipywidgets")
        return
    from ipywidgets import SelectionSlider

    style = {"description_width": "initial"}
    control = SelectionSlider(options=values, value=start, description=label, continuous_update=False, style=style)
    control.observe(lambda change: shown.update(picture(draw(change.new))), "value")
    display(control)
