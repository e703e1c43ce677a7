"""Prepare a dataset once, and train from it at the speed of the disk."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed
from safetensors import SafetensorError, safe_open
from tqdm.auto import tqdm

from tfga_nb.base.files import PathLike, write_text
from tfga_nb.base.stored import Format, parse_stamped, write_arrays
from tfga_nb.recordings.recording import Dataset, Recording, read_trial
from tfga_nb.recordings.trial import Trial, digest
from tfga_nb.signals.cleaning import fit_cleaning_to_file
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)

STORE_FILE, STORE_FORMAT = "store.json", Format("prepared store", 1)
ENDING = ".safetensors"
OUR_FILES = "[0-9a-f]" * 16 + ENDING


def _write_trial(folder: Path, stamp: str, trial: Trial, notes: list[str]) -> None:
    description = {
        name: getattr(trial, name) for name in ("listener", "name", "story", "voices", "stimuli", "simulated")
    }
    audio, swapped = None, False
    if trial.talkers is not None:
        mixture = None if trial.recorded_mixture is None else digest(trial.recorded_mixture)
        form = trial.talkers.shape, trial.audio_rate_hz, mixture
        as_given, mirrored = (digest(repr((sounds, form))) for sounds in (trial.sounds, trial.sounds[::-1]))
        swapped = _is_whole(folder / "audio" / f"{mirrored}{ENDING}")  # the same pair, heard with the sides exchanged
        audio = mirrored if swapped else as_given
        if not _is_whole(folder / "audio" / f"{audio}{ENDING}"):
            arrays = {"talkers": trial.talkers, "mixture": trial.recorded_mixture}
            write_arrays(folder / "audio" / f"{audio}{ENDING}", arrays, json.dumps(None))
    own = {"eeg": trial.eeg, "attended": trial.attended, "envelopes": trial.envelopes(), "cleaning": trial.cleaning}
    description = {"trial": description, "audio": audio, "swapped": swapped, "notes": notes}
    write_arrays(folder / "trials" / f"{stamp}{ENDING}", own, json.dumps(description))


def _file_digest(path: Path) -> str:
    if path.is_dir():
        return digest(repr([_file_digest(one) for one in sorted(path.iterdir())]))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamps(recording: Recording, recipe: Recipe, audio_rate_hz: int) -> Iterator[str]:
    """Each trial's file name. It digests all that the trial depends on, so a file that exists is up to date."""
    # By content: two files can share a name, a size and a time, and a copied folder should redo nothing.
    content, raw = cache(lambda path: _file_digest(Path(path))), recording.raw
    notes = raw.annotations  # these and the channels may come from files beside the recording
    header = raw.ch_names, raw.info["bads"], raw.info["sfreq"], notes.onset.tolist(), notes.duration.tolist()
    shared = digest(repr((list(map(content, recording.files)), header, notes.description.tolist(), recipe)))
    for row in recording.rows:
        sounds = [content(file) for file in (*row.audio, row.mixture) if file]
        envelopes = None if row.envelopes is None else digest(row.envelopes)
        own = replace(row, audio=(), mixture=None), sounds, envelopes, *filter(None, [row.envelope_rate_hz, row.alone])
        yield digest(repr((shared, own, audio_rate_hz, tuple(STORE_FORMAT))))


def _is_whole(path: Path) -> bool:
    """Whether a file opens and, if it is a trial, its audio too."""
    try:
        audio = (_read_description(path) or {}).get("audio")
    except ValueError:
        return False
    return not audio or _is_whole(path.parent.parent / "audio" / f"{audio}{ENDING}")


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """Gather the recipe's warnings, which a worker process would print without saying whose they are."""
    logger, handler, notes = logging.getLogger("tfga_nb.signals"), BufferingHandler(1_000), list[str]()
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield notes
    finally:
        logger.propagate = True
        logger.removeHandler(handler)
        notes += [record.getMessage() for record in handler.buffer]


def _prepare_recording(opener: Callable[[], Recording], recipe: Recipe, audio_rate_hz: int, folder: Path) -> list[str]:
    recording, cleaning = opener(), None
    stamps = list(_stamps(recording, recipe, audio_rate_hz))
    for row, stamp in zip(recording.rows, stamps, strict=True):
        if _is_whole(folder / "trials" / f"{stamp}{ENDING}"):
            continue
        with _collected_warnings() as notes:
            trial = read_trial(recording.raw, row, recipe, audio_rate_hz)
            if recipe.clean and cleaning is None:
                cleaning = fit_cleaning_to_file(recipe, recording.raw)
            trial = trial.prepared(recipe, cleaning)
        if cleaning and cleaning.fitted:
            repaired = ", ".join(cleaning.repaired) or "none"
            notes.append(f"Noisy channels repaired: {repaired}; ICA components removed: {cleaning.components_removed}")
        _write_trial(folder, stamp, trial, notes)
    return stamps


def prepare(dataset: Dataset, folder: PathLike, audio_rate_hz: int = 16_000, workers: int | None = None) -> None:
    """Bring the store in `folder` up to date with `dataset`, a recording on each core."""
    folder, before = Path(folder), []
    if (folder / STORE_FILE).exists():
        with suppress(DamagedIndexError):
            before = _read_index(folder)[0]
    workers = min(workers or min(cpu_count(), 8), len(dataset.openers))
    jobs = (delayed(_prepare_recording)(opener, dataset.recipe, audio_rate_hz, folder) for opener in dataset.openers)
    finished = tqdm(
        Parallel(workers, return_as="generator")(jobs), "Preparing", len(dataset.openers), unit="recording", delay=2
    )
    stamps = [stamp for recording in finished for stamp in recording]
    index = {"audio_rate_hz": audio_rate_hz, "trials": stamps, "recipe": dataset.recipe.to_json()}
    write_text(folder / STORE_FILE, STORE_FORMAT.stamp(index))

    descriptions = [_read_description(folder / "trials" / f"{stamp}{ENDING}") for stamp in stamps]
    for line in dict.fromkeys(f"{one['trial']['listener']}: {note}" for one in descriptions for note in one["notes"]):
        log.info(line)
    log.info("%d trials are ready in %s; %d were up to date.", len(stamps), folder, len(set(before) & set(stamps)))
    _remove_outdated(folder, dict(zip(stamps, descriptions, strict=True)))


def _remove_outdated(folder: Path, current: dict[str, Any]) -> None:
    """Delete earlier forms of the `current` trials. Other trials stay, in case they are asked for again."""
    names = {(one["trial"]["listener"], one["trial"]["name"]) for one in current.values()}
    wanted_audio = {one["audio"] for one in current.values()}
    for file in (folder / "trials").glob(OUR_FILES):
        if file.stem in current or not _is_whole(file):
            continue
        other = _read_description(file)
        if (other["trial"]["listener"], other["trial"]["name"]) in names:
            file.unlink()
        else:
            wanted_audio.add(other["audio"])
    for file in (folder / "audio").glob(OUR_FILES):
        if file.stem not in wanted_audio:
            file.unlink()


def _open(path: Path, framework: str) -> Any:
    try:
        return safe_open(path, framework)
    except (SafetensorError, FileNotFoundError) as error:
        raise ValueError(f"{path} is missing or damaged; run `tfga prepare` again to mend the store.") from error


class DamagedIndexError(ValueError):
    """Our `store.json` cannot be read. It holds nothing that `prepare` cannot write again."""


def _read_index(folder: PathLike) -> tuple[list[str], Recipe, int]:
    """The trials' stamps, their recipe and their audio rate."""
    path, index = Path(folder, STORE_FILE), None
    try:
        index = parse_stamped(path.read_bytes(), path, STORE_FORMAT)[1]
        stamps = [f"{int(stamp, 16):016x}" for stamp in index["trials"]]
        return stamps, Recipe.from_json(index["recipe"]), int(index["audio_rate_hz"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        # A newer release's index is not ours to replace, nor is a file of that name with no trials beside it.
        if index is None and not (error.__cause__ and any(Path(folder, "trials").glob(OUR_FILES))):
            raise
        raise DamagedIndexError(f"{path} is damaged; run `tfga prepare` again to mend the store.") from error


def _read_description(path: Path) -> Any:
    with _open(path, "numpy") as file:
        return json.loads(file.metadata()["description"])


def _map_arrays(path: Path) -> dict[str, Any]:
    with _open(path, "pt") as file:  # torch maps the file and closes it; numpy would copy it
        return {name: file.get_tensor(name).numpy() for name in file.keys()}  # noqa: SIM118


def stored_listeners(folder: PathLike) -> list[str]:
    """Whose each trial of a prepared folder is."""
    paths = (Path(folder, "trials", stamp + ENDING) for stamp in _read_index(folder)[0])
    return [_read_description(path)["trial"]["listener"] for path in paths]


def read_store(folder: PathLike, listener: str | None = None) -> list[Trial]:
    """All the trials of a prepared folder or one listener's, memory-mapped. Needs neither MNE nor an audio library."""
    (stamps, recipe, audio_rate_hz), map_once, trials = _read_index(folder), cache(_map_arrays), []
    for stamp in stamps:
        path = Path(folder, "trials", stamp + ENDING)
        stored = _read_description(path)
        if listener not in (None, stored["trial"]["listener"]):
            continue
        arrays = _map_arrays(path)
        audio = map_once(Path(folder, "audio", stored["audio"] + ENDING)) if stored["audio"] else {}
        named: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored["trial"].items()
        }
        trials.append(
            Trial(
                eeg=arrays["eeg"],
                eeg_rate_hz=recipe.rate_hz,
                channel_names=recipe.montage.names,
                attended=arrays["attended"],
                talkers=audio["talkers"][:: -1 if stored["swapped"] else 1] if audio else None,
                audio_rate_hz=audio_rate_hz,
                recorded_mixture=audio.get("mixture"),
                given_envelopes=arrays["envelopes"],
                montage=recipe.montage,
                recipe=recipe,
                cleaning=arrays.get("cleaning"),
                **named,
            )
        )
    return trials
