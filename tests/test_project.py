"""The shape of the package."""

import ast
import json
import re
import sys
from collections import Counter
from configparser import ConfigParser
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODULES = [path for path in sorted((ROOT / "tfga_nb").rglob("*.py")) if path.parent.name != "tfga_nb"]
NOTEBOOKS = [path for path in sorted((ROOT / "nbs").rglob("*.ipynb")) if ".ipynb_checkpoints" not in path.parts]
FOLDERS = re.findall(r"^  (\w+)/ ", (ROOT / "docs/development.md").read_text("utf-8").split("\ntfga_nb/")[1], re.M)


def imported(source, package="tfga_nb"):
    """The full name of everything that `source` imports: absolutely or relatively, at the top or in a function."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{home}.{alias.name}" for alias in node.names}
    return names


def folders_used(source, package):
    return {name.split(".")[1] for name in imported(source, package) if name.startswith("tfga_nb.")}


@pytest.mark.parametrize(
    "line",
    [
        "from tfga_nb.cli.main import app",
        "from ..cli.main import app",
        "import tfga_nb.cli.main",
        "from tfga_nb import cli",
        "from .. import cli",
        "def f():\n    from tfga_nb.cli import main",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    assert folders_used(line, "tfga_nb.base") == {"cli"}


def test_each_folder_imports_only_from_those_above_it_in_the_manual():
    assert set(FOLDERS) == {path.relative_to(ROOT).parts[1] for path in MODULES}
    for path in MODULES:
        package = path.relative_to(ROOT).parent.parts
        allowed = set(FOLDERS[: FOLDERS.index(package[1]) + 1])
        allowed -= {"recordings"} if package[1] in ("extraction", "attention") else set()  # models know no trials
        assert folders_used(path.read_text("utf-8"), ".".join(package)) <= allowed, path


def test_a_public_constant_or_class_has_one_meaning():
    nodes = [node for path in MODULES for node in ast.parse(path.read_text("utf-8")).body]
    targets = [name for node in nodes if isinstance(node, ast.Assign) for name in ast.walk(node.targets[0])]
    names = [name.id for name in targets if isinstance(name, ast.Name) and name.id.isupper()]
    names += [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_requirements_are_what_the_package_and_its_notebooks_import():
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini", encoding="utf-8")
    required = set(re.findall(r"^[\w-]+", settings["DEFAULT"]["requirements"], re.MULTILINE))
    required = {name.replace("-", "_") for name in required}
    cells = [cell for path in NOTEBOOKS for cell in json.loads(path.read_text("utf-8"))["cells"]]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    sources += [path.read_text("utf-8") for path in MODULES]
    used = {name.split(".")[0] for source in sources for name in imported(source, "tfga_nb.any")}
    used -= {*sys.stdlib_module_names, "tfga_nb", "miniatures"}
    assert used - required == {"IPython", "ipywidgets", "transformers", "pesq", "pyxdf", "defusedxml"}  # extras
    assert required - used == {"scikit_learn", "tensorboardX"}  # for MNE, torch and Lightning
