"""The public benchmarks and the peers' weights: where they are, and fetching them."""

import hashlib
import http.client
import urllib.error
import urllib.request
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from e2vid.evaluation.protocols import CUTS_S, ECD_SIZE

HQF_FOLDER = "https://drive.google.com/drive/folders/18Xdr6pxJX0ZXTrXW9tK0hC3ZpmKDIt6_"
_ECD = "https://rpg.ifi.uzh.ch/datasets/davis"
_EVREAL = (
    "https://raw.githubusercontent.com/ercanburak/EVREAL/398f03551b7f5d150ae10aa89e4e731557fce240"
)
_TIMEOUT_S = 60


class Download(NamedTuple):
    url: str
    path: str
    git_hash: str | None = None  # as `git hash-object` gives it


def _weights(method: str, name: str, git_hash: str) -> Download:
    return Download(f"{_EVREAL}/pretrained/{method}/model.pth", f"weights/{name}.pth", git_hash)


FILES = {
    "ecd": [Download(f"{_ECD}/{n}.bag", f"ECD/{n}.bag") for size, n in CUTS_S if size == ECD_SIZE],
    "peers": [
        _weights("FireNet", "firenet", "b7c5d3a31c6571c7d58c362c277fc2d044d6fa45"),
        _weights("FireNet%2B", "firenet_plus", "353522b00dd5dabc610971dedd3ecddcbb07bd4e"),
        _weights("E2VID", "e2vid", "21b384198806a89c7b8426522e4b439f49def5c1"),
        _weights("E2VID%2B", "e2vid_plus", "787f90c7eea3222e5287cd2e5eb7ef2d342b22ae"),
    ],
}


def download(file: Download, folder: Path) -> Path:
    """Skips a file that is there, and goes on with one that was cut short."""
    path = folder / file.path
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    try:
        _complete(part, file.url)
    except (OSError, http.client.HTTPException) as error:
        raise OSError(f"{file.url}: {error}; the same command goes on from here") from error
    if file.git_hash and _git_hash(part) != file.git_hash:
        part.unlink()
        raise ValueError(f"{file.url}: is not the published file; its checksum differs")
    return part.rename(path)


def download_hqf(folder: Path) -> Path:
    try:
        import gdown
    except ImportError as error:
        raise ImportError(f"HQF is at {HQF_FOLDER}, which needs: pip install gdown") from error
    try:
        if not gdown.download_folder(HQF_FOLDER, output=str(folder / "HQF"), resume=True):
            raise OSError("it lists no files")
    except Exception as error:  # gdown's classes differ between its releases
        cause = " ".join(str(error).split())
        raise OSError(f"{HQF_FOLDER}: {cause}; try later, or in a browser") from error
    return folder / "HQF"


def _complete(part: Path, url: str) -> None:
    size = part.stat().st_size if part.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={size}-"} if size else {})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_S)
    except urllib.error.HTTPError as error:
        if not size or error.code != http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
        if error.headers["Content-Range"] != f"bytes */{size}":  # else it was whole already
            part.unlink()
            _complete(part, url)
        return
    start = size if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
    total = response.length and start + response.length
    bar = tqdm(desc=part.stem[1:], initial=start, total=total, unit="B", unit_scale=True)
    with response, bar, part.open("ab" if start else "wb") as output:
        while block := response.read1(1 << 20):
            bar.update(output.write(block))
    if response.length:  # what is left of the stated length
        raise OSError("the connection ended early")


def _git_hash(path: Path) -> str:
    return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest()
