"""The course's form, and its exercises. `nbdev_test` runs the notebooks themselves."""

import ast
import json
import re
import runpy
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

ROOT = Path(__file__).parent.parent
LESSONS, RECIPES = (sorted((ROOT / "nbs" / folder).glob("*.ipynb")) for folder in ("course", "recipes"))
INDEX = ROOT / "nbs" / "index.ipynb"
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


@cache
def cells(notebook, kind=None):
    stored = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    return [{**cell, "source": "".join(cell["source"])} for cell in stored if kind in (None, cell["cell_type"])]


def links(notebook):
    found = [link for cell in cells(notebook, "markdown") for link in re.findall(r"\]\(([^)#\s]+)[)#]", cell["source"])]
    return [(notebook.parent / link).resolve() for link in found if not link.startswith("http")]


def exercises(lesson):
    """Each exercise's cell, and the code that is folded into the cell below it."""
    for cell, below in zip(cells(lesson), cells(lesson)[1:], strict=False):
        if cell["cell_type"] == "code" and "raise NotImplementedError" in cell["source"]:
            assert below["cell_type"] == "markdown" and below["source"].startswith("<details>")
            yield ast.parse(cell["source"]).body, re.findall(r"```python\n(.*?)```", below["source"], re.DOTALL)[-1]


@cache
def imports_and_exports(lesson):
    """All that an exercise may rest on."""
    names = {"__name__": __name__}
    for source in (cell["source"] for cell in cells(lesson, "code")):
        only_imports = all(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.parse(source).body)
        if only_imports or source.startswith("#| export"):
            exec(source, names)
    return names


def as_lists(result):
    if isinstance(result, tuple):
        return [as_lists(part) for part in result]
    return result.tolist() if hasattr(result, "tolist") else result


@each_lesson
def test_each_check_takes_its_solution_and_refuses_plausible_mistakes(lesson, capsys):
    mistakes = runpy.run_path(ROOT / "tests" / "wrong_answers" / f"{lesson.stem}.py")
    assert 2 <= len(list(exercises(lesson))) <= 3
    for (stub, *checking), solution in exercises(lesson):
        names = dict(imports_and_exports(lesson))

        def verdict(answer, stub=stub, checking=checking, names=names):
            torch.manual_seed(0)
            exec(ast.unparse(ast.Module(checking, [])), {**names, stub.name: answer})
            return capsys.readouterr().out

        exec(ast.unparse(stub), names)
        assert verdict(names[stub.name]).startswith("Not tried")
        exec(solution, names)
        right = names[stub.name]
        assert verdict(right).startswith("Right"), stub.name
        assert verdict(lambda *inputs, right=right: as_lists(right(*inputs))).startswith("Right"), stub.name
        wrong = {name: verdict(answer) for name, answer in mistakes.items() if name.startswith(f"{stub.name}__")}
        assert len(wrong) >= 2, stub.name
        for name, said in wrong.items():  # by their values: one that merely crashes would prove nothing
            assert said.startswith("Wrong") and "Error" not in said, name


@each_lesson
def test_a_lesson_has_the_map_a_diagram_a_figure_and_a_way_on(lesson):
    linked, place = links(lesson), LESSONS.index(lesson)
    assert lesson.parent / "diagrams" / f"map_{lesson.stem[:2]}.svg" in linked
    assert any(link.suffix == ".svg" and not link.name.startswith("map_") for link in linked)
    assert any("image/png" in output.get("data", {}) for cell in cells(lesson, "code") for output in cell["outputs"])
    assert {[INDEX, *LESSONS][place], [*LESSONS, INDEX][place + 1]} <= set(linked)


@each_lesson
def test_a_lesson_goes_on_with_its_own_cells_and_not_with_the_module_that_they_were_exported_to(lesson):
    sources = [cell["source"] for cell in cells(lesson, "code")]
    for module in re.findall(r"^#\| default_exp (\S+)", "\n".join(sources), re.MULTILINE):
        body = ast.parse((ROOT / "tfga_nb" / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")).body
        exported = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        nodes = [node for source in sources for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
        assert not exported & {alias.asname or alias.name for node in nodes for alias in node.names}


@pytest.mark.parametrize("notebook", [INDEX, *LESSONS, *RECIPES], ids=lambda path: path.stem)
def test_a_notebook_is_saved_after_one_clean_run_and_its_links_lead_somewhere(notebook):
    code = cells(notebook, "code")
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell["outputs"]]
    assert not [one for one in outputs if one["output_type"] == "error" or one.get("name") == "stderr"]
    assert not re.search(r"/(tmp|work|root|home)/", "".join(str(one.get("text", "")) for one in outputs))
    assert [link for link in links(notebook) if not (link.exists() and ROOT / "nbs" in link.parents)] == []


def test_the_index_lists_every_notebook_and_only_lessons_export():
    assert {*LESSONS, *RECIPES} <= set(links(INDEX))
    assert not [path for path in RECIPES for cell in cells(path, "code") if "#| export" in cell["source"]]


def test_the_copied_course_has_every_diagram_and_none_is_unused(tfga, tmp_path):
    assert not tfga("lessons", tmp_path).error
    shown = {link for path in tmp_path.rglob("*.ipynb") for link in links(path) if link.suffix == ".svg"}
    assert shown == set(tmp_path.rglob("*.svg")) and (tmp_path / "recipes" / "miniatures.py").exists()
    for path in shown:  # on a card of its own, so that it reads on a dark page
        assert ElementTree.parse(path).find("{*}rect[@class='card']") is not None, path
