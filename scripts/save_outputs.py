"""Run notebooks in a fresh kernel and save them with their outputs: all of them, or those named."""

import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NBS = Path(__file__).parent.parent / "nbs"
os.environ["TQDM_DISABLE"] = "1"  # a saved progress bar says nothing

for path in map(Path, sys.argv[1:] or sorted([NBS / "index.ipynb", *NBS.glob("[!.]*/*.ipynb")])):
    notebook, started = nbformat.read(path, 4), time.perf_counter()
    client = NotebookClient(notebook, record_timing=False, store_widget_state=False, coalesce_streams=True)
    client.execute(cwd=path.parent)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        # A slider lives only as long as its kernel. Its first figure stays.
        cell.outputs = [one for one in cell.outputs if not any("widget" in kind for kind in one.get("data", {}))]
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    nbformat.write(notebook, path)
    print(f"{path.name}: {time.perf_counter() - started:.0f} s")
