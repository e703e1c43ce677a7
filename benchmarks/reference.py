"""Load MossFormer2 by its makers (`make reference`), and copy its weights into our stack."""

import importlib
import sys
import types
from pathlib import Path

from tfga_nb.extraction.mossformer2 import mossformer2_stack
from tfga_nb.extraction.published_names import renamed_stack
from tfga_nb.extraction.sizes import StackSizes

FOLDER = Path(__file__).parent.parent / ".reference"


def makers(module):
    package = types.ModuleType("clearvoice")  # stands in for its __init__, which imports much that we lack
    package.__path__ = [str(FOLDER / "clearvoice")]
    sys.modules.setdefault("clearvoice", package)
    sys.path.append(str(FOLDER))
    return importlib.import_module(f"clearvoice.models.mossformer2_ss.{module}")


def reference_stack(blocks=6):
    """The makers' stack at the paper's width."""
    return makers("mossformer2_block").MossformerBlock_GFSMN(dim=128, depth=blocks)


def our_stack_like(reference):
    """Our stack with the weights of `reference`."""
    ours = mossformer2_stack(StackSizes(blocks=len(reference.layers)))
    ours.load_state_dict(renamed_stack(reference.state_dict(), len(reference.layers)))
    return ours
