"""Hand the requirements in settings.ini to setuptools, and put the lessons and their results into the package."""

import shutil
import sys
from configparser import ConfigParser
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithLessons(build_py):
    def run(self):
        super().run()
        course = [path for ending in ("ipynb", "svg", "py") for path in Path("nbs").rglob(f"*.{ending}")]
        for source in [*course, *Path("data/results").glob("*.csv")]:
            if not self.editable_mode and ".ipynb_checkpoints" not in source.parts:
                copy = Path(self.build_lib, "tfga_nb", "assets", source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)


settings = ConfigParser(default_section="none")
settings.read("settings.ini", encoding="utf-8")
setup(
    install_requires=settings["DEFAULT"]["requirements"].strip().splitlines(),
    extras_require={name: lines.strip().splitlines() for name, lines in settings["extras"].items()},
    # nbdev 3 calls it nbdev-test. Only a checkout gets the older name, which in a wheel would overwrite nbdev 2's own.
    scripts=["scripts/nbdev_test"] if "editable_wheel" in sys.argv else [],
    cmdclass={"build_py": BuildWithLessons},
)
