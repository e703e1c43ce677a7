"""Fetch a public dataset, check it, and unpack it."""

import logging
import shutil
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

import pooch
import requests

from tfga_nb.base.files import PathLike

log = logging.getLogger(__name__)

ZENODO, OPENSLR = "https://zenodo.org", "https://www.openslr.org"
RECORDS = {"kul": 4004271, "dtu": 1199011, "aasd": 17413336, "ms-aasd": 17149387}
NOT_NEEDED = {"Processed EEG.zip"}
Listing = tuple[str, dict[str, tuple[str, str]]]  # the licence, and each file's address and checksum


def _get(address: str) -> requests.Response:
    try:
        response = requests.get(address, timeout=60)
        response.raise_for_status()
    except requests.RequestException as error:
        raise OSError(
            f"Cannot reach {address} ({type(error).__name__}); check the connection and try again."
        ) from error
    return response


def zenodo_listing(record: int, server: str) -> Listing:
    content = _get(f"{server}/api/records/{record}").json()
    licence = content["metadata"].get("license", {}).get("id", "not stated")
    files = {file["key"]: (file["links"]["self"], file["checksum"]) for file in content["files"]}
    return f"{licence} (see {server}/records/{record})", files


def librispeech_listing(server: str) -> Listing:
    lines = map(str.split, _get(f"{server}/resources/31/md5sum.txt").text.strip().splitlines())
    return f"CC BY 4.0 (see {server}/31)", {
        name: (f"{server}/resources/31/{name}", f"md5:{md5}") for md5, name in lines
    }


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
            shutil.unpack_archive(archive, archive.parent, filter="data")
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
            unpack(Path(pooch.retrieve(address, checksum, Path(file).name, Path(folder), progressbar=True)))
