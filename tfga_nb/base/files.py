"""Write a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

PathLike = str | os.PathLike[str]
ASSETS = Path(str(files("tfga_nb"))) / "assets"


def bundled(folder: str) -> Path:
    """A folder of the repository, such as `nbs`. An installed package carries a copy among its assets."""
    return ASSETS / folder if (ASSETS / folder).is_dir() else ASSETS.parent.parent / folder


def refuse_clashes(outputs: Sequence[PathLike], inputs: Sequence[PathLike]) -> None:
    """Stop before an output replaces an input, a folder or another output."""
    for output in map(Path, outputs):
        if output.is_dir():
            raise ValueError(f"{output} is a folder; give the name of a file to write.")
        if output.exists() and any(Path(source).exists() and output.samefile(source) for source in inputs):
            raise ValueError(f"The output {output} is also an input; choose another name for it.")
        if sum(output.resolve() == Path(other).resolve() for other in outputs) > 1:
            raise ValueError(f"Two outputs would both be {output}; give each its own name.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds, and is removed if not."""
    path = Path(path)
    refuse_clashes([path], [])
    path.parent.mkdir(parents=True, exist_ok=True)
    # In the same folder, so that the rename is one step; with the same ending, as writers choose the format by it.
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name[-100:]}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # such as a full disk, which does not say where
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def existing_file(path: PathLike) -> Path:
    """`path`, or an error that says it is not a file."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}; check the path.")
    return Path(path)
