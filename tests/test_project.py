import ast
import json
import re
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [folder.name.split("_", 1)[1] for folder in sorted((ROOT / "nbs").glob("[0-9]_*"))]
NOTEBOOKS = [path for path in sorted((ROOT / "nbs").rglob("*.ipynb")) if ".ipynb_checkpoints" not in path.parts]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_only_downwards(layer):
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / "tfga_nb" / layer).glob("*.py")]
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    used = {node.module.split(".")[0] for node in imports if node.level == 2}  # nbdev makes them relative
    allowed = set(LAYERS[: LAYERS.index(layer)]) - ({"recordings"} if layer in ("extraction", "attention") else set())
    assert trees and used <= allowed and (used or layer == "base")


def imported(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.split(".")[0] for name in names} - set(sys.stdlib_module_names) - {"tfga_nb"}


def cells(notebook, kind):
    stored = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    return [{**cell, "source": "".join(cell["source"])} for cell in stored if cell["cell_type"] == kind]


def test_the_requirements_are_what_the_package_and_its_lessons_import():
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini", encoding="utf-8")
    required = set(re.findall(r"^[\w-]+", settings["DEFAULT"]["requirements"], re.MULTILINE))
    used = set().union(*(imported(cell["source"]) for path in NOTEBOOKS for cell in cells(path, "code")))
    assert used - required == {"IPython", "ipywidgets", "transformers"}  # the kernel's own, and two extras
    assert required - used == {"scikit-learn", "onnx", "onnxscript"}  # for MNE's ICA and torch's exporter


def test_each_lesson_is_in_the_index_and_has_a_figure_and_folded_solutions():
    index = "".join(cell["source"] for cell in cells(ROOT / "nbs" / "index.ipynb", "markdown"))
    lessons = [path for path in NOTEBOOKS if "Plumbing" not in cells(path, "markdown")[0]["source"]]
    lessons.remove(ROOT / "nbs" / "index.ipynb")
    assert {ROOT / "nbs" / link for link in re.findall(r"\]\((.*?)\)", index)} == set(lessons)
    for lesson in lessons:
        code = cells(lesson, "code")
        solutions = [cell for cell in code if cell["source"].startswith("# @title Solution")]
        assert 2 <= len(solutions) == sum("attempt(check)" in cell["source"] for cell in code) <= 3, lesson
        assert all(cell["source"].endswith("check()") and cell["metadata"]["jupyter"] for cell in solutions), lesson
        assert any("image/png" in output.get("data", {}) for cell in code for output in cell["outputs"]), lesson


def test_notebooks_import_by_absolute_names_and_export_to_one_module_each():
    sources = [cell["source"] for path in NOTEBOOKS for cell in cells(path, "code")]
    modules = [source for source in sources if source.startswith("#| default_exp")]
    assert len(modules) == len(set(modules)) > 0
    assert not any(re.search(r"^\s*from \.", source, re.MULTILINE) for source in sources)
