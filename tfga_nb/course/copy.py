"""`tfga lessons DIR`, for those who installed the package and have no checkout."""

from pathlib import Path

from tfga_nb.base.files import PathLike, atomic_path, bundled


def copy_lessons(folder: PathLike) -> tuple[int, int]:
    """How many notebooks were copied into `folder` with their diagrams, and how many were there already."""
    course = bundled("nbs")
    files = [path for ending in ("ipynb", "svg", "py") for path in sorted(course.rglob(f"*.{ending}"))]
    names = [path.relative_to(course) for path in files if ".ipynb_checkpoints" not in path.parts]
    missing = [name for name in names if not Path(folder, name).exists()]
    for name in missing:
        with atomic_path(Path(folder, name)) as partial:
            partial.write_bytes((course / name).read_bytes())
    copied, notebooks = (sum(name.suffix == ".ipynb" for name in some) for some in (missing, names))
    return copied, notebooks - copied
