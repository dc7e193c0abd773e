"""A short name for a job that changes with the files it reads."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_CONFIGS = (".yaml", ".yml", ".json")
_HASHED_BYTES = 1 << 24  # a larger file, such as a recording, counts by its size and time


def fingerprint(job: str, arguments: Sequence[str]) -> str:
    """Of `job`, the files that `arguments` name, and those that their configs name in turn."""
    digest, seen = hashlib.sha256(job.encode()), set()
    waiting = [file for argument in arguments for file in _files_in(argument, Path())]
    for file in waiting:
        if file not in seen:
            seen.add(file)
            status = file.stat()
            small = status.st_size <= _HASHED_BYTES
            content = (
                file.read_bytes() if small else b"%d %d" % (status.st_size, status.st_mtime_ns)
            )
            digest.update(hashlib.sha256(content).digest())
            if file.suffix in _CONFIGS:
                for line in content.decode(errors="replace").splitlines():
                    waiting += _files_in(line.partition("#")[0], file.parent)
    return digest.hexdigest()[:12]


def _files_in(text: str, folder: Path) -> Iterator[Path]:
    """Any word may be a path, from here or from `folder`, or a class of a module."""
    values = text, text.partition("=")[2], text.partition(": ")[2].strip(" '\"")
    for word in dict.fromkeys([*values, *re.split(r"""[\s=:,'"\[\]{}]+""", text)]):
        places = [Path(word), folder / word]
        if named := re.fullmatch(r"([\w.]+)\.[A-Z]\w*", word):
            places += [Path(root, named[1].replace(".", "/") + ".py") for root in sys.path]
        yield from (place.resolve() for place in places if os.path.isfile(place))  # noqa: PTH113 (takes any text)
