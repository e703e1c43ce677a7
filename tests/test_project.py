import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [folder.name.split("_", 1)[1] for folder in sorted((ROOT / "nbs").glob("[0-9]_*"))]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_only_downwards(layer):
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / "tfga_nb" / layer).glob("*.py")]
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    used = {node.module.split(".")[0] for node in imports if node.level == 2}  # nbdev makes them relative
    allowed = set(LAYERS[: LAYERS.index(layer)]) - ({"recordings"} if layer in ("extraction", "attention") else set())
    assert trees and used <= allowed and (used or layer == "base")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_manuals_python_runs_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / link).exists()] == []
