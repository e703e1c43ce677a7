"""Fetch a public dataset, check it, and unpack it."""

import logging
import shutil
import tarfile
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from tfga_nb.base.files import PathLike, atomic_path
from tfga_nb.recordings.datasets.fetch import fetch, get

log = logging.getLogger(__name__)

ZENODO, OPENSLR = "https://zenodo.org", "https://www.openslr.org"
RECORDS = {"kul": 21415059, "dtu": 1199011, "aasd": 17413336, "ms-aasd": 17149387}
NOT_NEEDED = {"Processed EEG.zip"}
Listing = tuple[str, dict[str, tuple[str, str]]]  # the licence, and each file's address and checksum


def zenodo_listing(record: int, server: str) -> Listing:
    content = get(f"{server}/api/records/{record}").json()
    licence = content["metadata"].get("license", {}).get("id", "not stated")
    files = {file["key"]: (file["links"]["self"], file["checksum"]) for file in content["files"]}
    return f"{licence} (see {server}/records/{record})", files


def librispeech_listing(server: str) -> Listing:
    lines = map(str.split, get(f"{server}/resources/31/md5sum.txt").text.strip().splitlines())
    return f"CC BY 4.0 (see {server}/31)", {
        name: (f"{server}/resources/31/{name}", f"md5:{md5}") for md5, name in lines
    }


def untar(archive: Path) -> None:
    """Only plain files, and only below the archive's folder. Each is written whole or not at all."""
    with tarfile.open(archive) as tar:
        for member in (member for member in tar if not member.isdir()):
            target = (archive.parent / member.name).resolve()
            if not (member.isfile() and archive.parent.resolve() in target.parents):
                raise ValueError(f"{archive} holds {member.name}, a link or a path that leads elsewhere; delete it.")
            with atomic_path(target) as partial, partial.open("wb") as file:
                shutil.copyfileobj(tar.extractfile(member), file)  # type: ignore[arg-type]


def unpack(archive: Path) -> None:
    """Unpack beside the archive, once. The mark is set last, so an interrupted run unpacks again."""
    mark = archive.with_name(f"{archive.name}.unpacked")
    if archive.name.endswith((".zip", ".tar.gz")) and not (
        mark.exists() and mark.stat().st_mtime >= archive.stat().st_mtime
    ):
        log.info("Unpacking %s", archive.name)
        if archive.suffix == ".zip":
            shutil.unpack_archive(archive, archive.parent)
        else:
            untar(archive)
        mark.touch()


def download(name: str, folder: PathLike, only: Sequence[str] = (), server: str | None = None) -> None:
    """Fetch the dataset `name` into `folder`; with `only`, just the files that match one of those patterns."""
    if (name := name.lower()) == "cocktail":
        raise ValueError(
            "Fetch 'Cocktail Party.zip' by hand from doi:10.5061/dryad.070jc; it has envelopes and no audio."
        )
    if name not in (*RECORDS, "librispeech"):
        raise ValueError(f"There is no download {name!r}; choose from {', '.join(RECORDS)} or librispeech.")
    licence, files = (
        zenodo_listing(RECORDS[name], server or ZENODO) if name in RECORDS else librispeech_listing(server or OPENSLR)
    )
    log.warning("Licence of %s: %s", name, licence)
    if unmatched := [pattern for pattern in only if not any(fnmatch(file, pattern) for file in files)]:
        raise ValueError(f"No file of {name} matches {', '.join(unmatched)}; it has {', '.join(files)}.")
    for file, (address, checksum) in files.items():
        if any(fnmatch(file, pattern) for pattern in only) if only else file not in NOT_NEEDED:
            unpack(fetch(address, checksum, Path(folder, Path(file).name)))
