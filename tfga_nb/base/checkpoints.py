"""The checkpoint of a run folder: written whole, read as weights only, and by one run at a time."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from lightning.pytorch.plugins import TorchCheckpointIO

from tfga_nb.base.files import atomic_path

CHECKPOINT_FILE, HISTORY_FILE = "last.ckpt", "history.csv"


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())  # torch's own writer hides a full disk behind another error
        with atomic_path(path) as partial:
            partial.write_bytes(content.getbuffer())


def read_checkpoint(path: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The checkpoint, if it is whole and its run had these `settings`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise ValueError("A checksum is wrong.")
        checkpoint = torch.load(path, "cpu", weights_only=True)
        then = dict(checkpoint["run"])
    except Exception as error:  # the archive and the unpickler fail in many ways
        raise ValueError(
            f"{path} is damaged or is no checkpoint of ours; copy it again, or use a new folder."
        ) from error

    def values(setting: Any) -> str:
        return re.sub(r"\w+\(", "(", str(setting))  # without the names of classes

    if changed := [name for name, now in settings.items() if values(then.get(name, now)) != values(now)]:
        raise ValueError(f"{path.parent} holds a run with other settings ({', '.join(changed)}); use a new folder.")
    return checkpoint


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Refuse a folder that another run is writing to. The system frees the lock however a run ends."""
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise ValueError(f"Another run is using {folder}; wait for it to end, or use a new folder.") from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps a file that is open
                (folder / ".lock").unlink()
