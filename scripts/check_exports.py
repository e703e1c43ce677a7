"""Fail unless tfga_nb/ is exactly what the notebooks export. Works on a copy, and needs no git."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def modules(root):
    return {path.relative_to(root): path.read_text(encoding="utf-8") for path in (root / "tfga_nb").rglob("*.py")}


with tempfile.TemporaryDirectory() as folder:
    copy = Path(folder)
    shutil.copytree(ROOT / "nbs", copy / "nbs")
    (copy / "tfga_nb").mkdir()
    for name in ("pyproject.toml", "tfga_nb/__init__.py"):
        shutil.copy(ROOT / name, copy / name)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=copy, check=True)
    fresh, committed = modules(copy), modules(ROOT)

if stale := sorted(str(path) for path in fresh.keys() | committed.keys() if fresh.get(path) != committed.get(path)):
    sys.exit(f"These differ from what the notebooks export; run `make export`: {', '.join(stale)}")
print(f"All {len(fresh)} modules are current.")
