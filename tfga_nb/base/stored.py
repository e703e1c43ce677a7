"""Save settings as JSON and arrays as safetensors, neither of which holds code, and load what a file says it is."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tfga_nb.base.files import ASSETS, PathLike, atomic_path, existing_file, write_text

if TYPE_CHECKING:  # torch loads only with a model, which spares each worker of `prepare` its memory
    from torch import Tensor

SETTINGS_FILE, WEIGHTS_FILE = "config.json", "weights.safetensors"
SHIPPED = ("demo", "separator")


class Format(NamedTuple):
    name: str
    version: int

    def stamp(self, content: Mapping[str, Any]) -> str:
        """`content` as JSON that states this format."""
        return json.dumps({"format": self.name, "version": self.version, **content}, indent=1) + "\n"


def parse_stamped(text: str | bytes, source: PathLike, *formats: Format) -> tuple[Format, dict[str, Any]]:
    """Which of `formats` the JSON from `source` states, and its content. A newer version is refused."""
    try:
        content = json.loads(text)
        name, version = content.pop("format"), int(content.pop("version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{source} is damaged or was not written by tfga_nb; copy or make it again.") from error
    if not (known := next((one for one in formats if one.name == name), None)):
        raise ValueError(f"{source} holds a {name}, but a {' or a '.join(one.name for one in formats)} is needed here.")
    if version > known.version:
        raise ValueError(f"{source} has format {version}, newer than this release's {known.version}; upgrade tfga_nb.")
    return known, content


def write_folder(
    folder: PathLike, format: Format, settings: Mapping[str, Any], weights: Mapping[str, "Tensor"]
) -> None:
    from safetensors.torch import save

    if any(weight.isnan().any() for weight in weights.values()):
        raise ValueError(f"The weights hold NaN, so nothing was written to {folder}.")
    if (earlier := Path(folder, SETTINGS_FILE)).exists():
        try:
            parse_stamped(earlier.read_bytes(), earlier, format)
        except ValueError as error:
            raise ValueError(
                f"{earlier} is not of a {format.name}, and would be lost; choose another folder."
            ) from error
    with atomic_path(Path(folder, WEIGHTS_FILE)) as partial:
        # Copies, since safetensors refuses weights that share their memory.
        partial.write_bytes(save({name: one.detach().cpu().contiguous().clone() for name, one in weights.items()}))
        # Written inside the block, so that a failure here leaves the earlier pair of files as it was.
        write_text(Path(folder, SETTINGS_FILE), format.stamp(settings))


def write_arrays(path: PathLike, arrays: Mapping[str, Any], description: str) -> None:
    """Write the numpy arrays that are not None, and a text, as one safetensors file."""
    with atomic_path(path) as partial:
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items() if array is not None}
        try:
            save_file(contiguous, partial, {"description": description})
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}; check that the disk has room and the folder is writable.") from error


@dataclass(frozen=True)
class Stored:
    """What a folder, a safetensors file or an ONNX export holds. An export has a `session` in place of `tensors`."""

    source: PathLike
    format: Format
    settings: dict[str, Any]
    tensors: dict[str, "Tensor"]
    session: Any = None

    def digest(self) -> str:
        """Changes with the weights, and not with where they lie."""
        weights = b"".join(self.tensors[name].double().numpy().tobytes() for name in sorted(self.tensors))
        return hashlib.sha256(weights).hexdigest()[:16]


def is_onnx(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".onnx"


def start_session(graph: bytes) -> Any:
    import onnxruntime
    import torch

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leaves the cores to what runs next
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _names_other_files(part: Any) -> bool:
    """Whether any tensor in this part of an ONNX file, at any depth, has its values in another file."""
    nested = (value for field, value in part.ListFields() if field.message_type)
    inner = (one for value in nested for one in ([value] if hasattr(value, "ListFields") else value))
    return bool(getattr(part, "data_location", 0)) or any(map(_names_other_files, inner))


def _read_onnx(path: Path) -> tuple[str, Any]:
    import onnx

    graph = existing_file(path).read_bytes()
    try:
        session = None if _names_other_files(onnx.load_model_from_string(graph)) else start_session(graph)
    except Exception as error:  # the runtime's errors share no narrower base
        raise ValueError(f"{path} is damaged or is not an ONNX file; copy or export it again.") from error
    if session is None:
        raise ValueError(
            f"{path} would read other files as external data, which no export of ours does; it was not run."
        )
    entries = [f"{json.dumps(key)}: {text}" for key, text in session.get_modelmeta().custom_metadata_map.items()]
    return f"{{{','.join(entries)}}}", session


def _read_tensors(path: Path, wanted: str) -> tuple[str, dict[str, "Tensor"]]:
    try:
        with safe_open(existing_file(path), "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return (file.metadata() or {}).get("description", ""), tensors
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or is not a {wanted}; copy or make it again.") from error


def read_stored(source: PathLike, *formats: Format) -> Stored:
    """Open a shipped model by its name, a folder or a file, if it states one of `formats`."""
    path, wanted = ASSETS / str(source) if source in SHIPPED else Path(source), formats[0].name
    if is_onnx(path):
        text, session = _read_onnx(path)
        return Stored(source, *parse_stamped(text, path, *formats), {}, session)
    if path.is_file():
        text, tensors = _read_tensors(path, wanted)
        return Stored(source, *parse_stamped(text, path, *formats), tensors)
    if not (path / SETTINGS_FILE).is_file():
        raise FileNotFoundError(f"There is no {wanted} at {source}; check the path.")
    stated = parse_stamped((path / SETTINGS_FILE).read_bytes(), path / SETTINGS_FILE, *formats)
    return Stored(source, *stated, _read_tensors(path / WEIGHTS_FILE, wanted)[1])


class Storable(Protocol):
    FORMAT: ClassVar[Format]

    @classmethod
    def from_stored(cls, stored: Stored) -> Any: ...


def load[Loaded: Storable](source: Loaded | PathLike, *kinds: type[Loaded], **options: Any) -> Loaded:
    """The one of `kinds` that `source` says it holds. An object that is already in memory is passed through."""
    import torch

    if not isinstance(source, str | os.PathLike):
        return source
    stored = read_stored(source, *(kind.FORMAT for kind in kinds))
    if not all(tensor.isfinite().all() for tensor in stored.tensors.values()):
        raise ValueError(f"{source} is damaged: its weights hold NaN or infinity; copy or train it again.")
    try:
        with torch.random.fork_rng(devices=[]):  # building a model draws weights, and the caller's seed must not notice
            return next(kind for kind in kinds if stored.format == kind.FORMAT).from_stored(stored, **options)
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{source} is damaged: its settings and weights do not fit together; copy it again."
        ) from error
