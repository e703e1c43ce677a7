"""`tfga lessons DIR`, for those who installed the package and have no checkout."""

from pathlib import Path

from tfga_nb.base.files import PathLike, atomic_path, bundled


def copy_lessons(folder: PathLike) -> tuple[int, int]:
    """How many notebooks were copied into `folder`, and how many were there already."""
    course = bundled("nbs")
    names = [path.relative_to(course) for path in course.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts]
    missing = [name for name in names if not Path(folder, name).exists()]
    for name in missing:
        with atomic_path(Path(folder, name)) as partial:
            partial.write_bytes((course / name).read_bytes())
    return len(missing), len(names) - len(missing)
