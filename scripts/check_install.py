"""Install the committed state as a wheel and from git, each into a new environment outside the checkout, and use it."""

import os
import subprocess
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent.resolve()
CARRIES_ITS_FILES = """
from tfga_nb.base.files import ASSETS
from tfga_nb.base.tables import read_results
assert "site-packages" in ASSETS.parts and (ASSETS.parent / "py.typed").exists() and len(read_results("table1"))
"""

for kind in ("wheel", "git"):
    with tempfile.TemporaryDirectory() as scratch:
        venv.create(Path(scratch, "env"), with_pip=True)
        programs = Path(scratch, "env", "Scripts" if os.name == "nt" else "bin")

        def run(program, *arguments, programs=programs, scratch=scratch):
            return subprocess.run([programs / program, *arguments], cwd=scratch, check=True, stderr=subprocess.PIPE)

        source = f"git+{ROOT.as_uri()}"
        if kind == "wheel":
            run("pip", "wheel", "-q", "--no-deps", source)
            [source] = Path(scratch).glob("*.whl")
        run("pip", "install", "-q", "-c", ROOT / "constraints.txt", source)
        run("python", "-c", CARRIES_ITS_FILES)
        run("tfga", "demo")
        run("tfga", "lessons", "course")
        assert Path(scratch, "demo", "index.html").exists() and Path(scratch, "course", "index.ipynb").exists()
        assert not list(programs.glob("nbdev_test*"))  # the name belongs to nbdev 2
        print(f"The {kind} install works.")
