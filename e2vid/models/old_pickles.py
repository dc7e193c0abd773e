"""Files of `torch.save` from before 1.6, as most published weights are.

torch's safe loader takes only its zip form, so these are repacked for it. Nothing in them is run.
"""

import io
import pickle
import pickletools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

_MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, 2)
_ITEM_BYTES = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "Byte": 1, "Bool": 1}


def load_weights(path: Path) -> Any:
    """Plain data and tensors, from either form."""
    with zipped(path) as file:
        return torch.load(file, map_location="cpu", weights_only=True)


@contextmanager
def zipped(path: Path) -> Iterator[Path]:
    """`path`, or a copy in the zip form if it is in the old one."""
    with path.open("rb") as file:
        old = io.BytesIO(file.read()) if file.read(len(_MAGIC)) == _MAGIC else None
    if old is None:
        yield path
        return
    with TemporaryDirectory() as folder:
        with zipfile.ZipFile(copy := Path(folder, path.name), "w") as archive:
            for name, content in _records(old):
                archive.writestr(f"archive/{name}", content)
        yield copy


def _records(file: io.BytesIO) -> Iterator[tuple[str, bytes]]:
    for _ in "protocol", "system":
        _Skimmer(file).load()
    start, skimmer = file.tell(), _Skimmer(file)
    skimmer.load()
    yield "data.pkl", _without_views(file.getvalue()[start : file.tell()])
    for key in _Skimmer(file).load():
        count = int.from_bytes(file.read(8), "little")
        yield f"data/{key}", file.read(count * skimmer.item_bytes[key])
    yield "version", b"3"


def _without_views(pickled: bytes) -> bytes:
    """The old form ends the tuple that names a storage with a None, for a view of it."""
    codes = [
        (code.name, at or 0)
        for code, _, at in pickletools.genops(pickled)
        if "PUT" not in code.name
    ]
    kept = bytearray(pickled)
    for index in reversed(range(2, len(codes))):
        if [name for name, _ in codes[index - 2 : index + 1]] == ["NONE", "TUPLE", "BINPERSID"]:
            del kept[codes[index - 2][1]]
    return bytes(kept)


class _Anything:
    def __init__(self, *arguments: Any) -> None:
        pass

    __setstate__ = __setitem__ = append = __init__


class _Skimmer(pickle.Unpickler):
    """Imports nothing, and only notes the size of each storage's items."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.item_bytes: dict[str, int] = {}

    def find_class(self, module: str, name: str) -> type:
        return type(name, (_Anything,), {})

    def persistent_load(self, identity: Any) -> None:
        _, kind, key, *_ = identity
        self.item_bytes[key] = _ITEM_BYTES[kind.__name__.removesuffix("Storage")]
