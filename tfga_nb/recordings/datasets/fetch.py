"""Fetch a large file over a connection that may stall, and keep what has arrived."""

import hashlib
from contextlib import suppress
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from tqdm.auto import tqdm
from urllib3 import Retry

TRIES, STALL_SECONDS = 5, 60
RETRY = Retry(TRIES, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504], raise_on_status=False)


def get(address: str, first_byte: int = 0) -> requests.Response:
    """Ask under our own name, since Zenodo turns away the library's. A busy server is asked again when it says."""
    headers = {"User-Agent": "tfga_nb (EEG dataset downloader)", "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={first_byte}-"} if first_byte else {}
    session = requests.Session()
    session.adapters.update(dict.fromkeys(session.adapters, HTTPAdapter(max_retries=RETRY)))
    try:
        response = session.get(address, headers=headers, timeout=STALL_SECONDS, stream=True)
        if response.status_code != 416:  # nothing is left to send
            response.raise_for_status()
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise OSError(f"Cannot reach {address} ({cause}); check the connection and try again.") from error
    return response


def _finish(address: str, part: Path) -> bool:
    """Add to `part`, and say whether the server came to the end."""
    with part.open("ab") as file, get(address, file.tell()) as response:
        if response.status_code == 416:
            return True
        if response.status_code != 206:  # this server can only start again
            file.truncate(file.seek(0))
        total = file.tell() + int(response.headers.get("Content-Length", 0))
        with (
            tqdm(desc=part.name, total=total, initial=file.tell(), unit="B", unit_scale=True, delay=2) as bar,
            suppress(requests.RequestException),
        ):
            for chunk in response.iter_content(1 << 14):
                bar.update(file.write(chunk))
            return True
    return False


def fetch(address: str, checksum: str, path: Path) -> Path:
    """`path`, once it holds the file at `address`. `checksum` is like `md5:...`."""
    algorithm, expected = checksum.lower().split(":")

    def is_right(file: Path) -> bool:
        with file.open("rb") as content:
            return hashlib.file_digest(content, algorithm).hexdigest() == expected

    if path.is_file() and is_right(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part, most, stalls = path.with_name(f"{path.name}.{expected[:8]}.part"), 0, 0  # never another version's part
    while not _finish(address, part):
        most, stalls = max(most, size := part.stat().st_size), 0 if size > most else stalls + 1
        if stalls == TRIES:
            raise OSError(f"{address} keeps breaking off; run the command again later, and it goes on from there.")
    if not is_right(part):
        part.unlink()
        raise ValueError(f"{path.name} arrived with the wrong {algorithm.upper()} checksum; run the command again.")
    return part.replace(path)
