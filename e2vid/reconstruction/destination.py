"""Where an output goes, and how it gets there without costing anything that exists.

Frames are written under a partial name beside the destination, which is replaced only at the end.
"""

import itertools
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

_FILE_BROWSERS_LITTER = re.compile(r"(.*/)?(\.DS_Store|Thumbs\.db|desktop\.ini)")


class Destination:
    """A file, or a folder of the relative paths that `contents` matches. Checked on creation."""

    def __init__(
        self,
        path: Path,
        contents: re.Pattern[str] | None,
        overwrite: bool,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.path = path
        self._target = path.resolve()  # a link keeps pointing at the result
        self._contents, self._overwrite = contents, overwrite
        if self._target.exists():
            for source in filter(Path.exists, inputs):
                if any(map(source.samefile, [self._target, *self._target.parents])):
                    where = "is" if source.samefile(path) else "lies inside"
                    raise ValueError(f"{path} {where} the input {source}; choose another output")
        self._check()

    def partial_path(self) -> Path:
        """An unused name, so that what an earlier run left is kept too."""
        self._target.parent.mkdir(parents=True, exist_ok=True)
        return self._unused_sibling("partial")

    def replace_with(self, finished: Path) -> None:
        self._check()  # again: the run may have taken an hour
        if self._target.exists():
            for file in filter(Path.is_file, [finished, *finished.rglob("*")]):
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())  # some file systems report a full disk only now
        if not self._target.is_dir():
            finished.replace(self._target)
            return
        old = self._unused_sibling("old")
        try:
            self._target.rename(old)
            finished.rename(self._target)
        finally:
            if not self._target.exists():
                old.rename(self._target)
        shutil.rmtree(old)

    def _check(self) -> None:
        path, target = self.path, self._target
        if not target.exists():
            return
        if self._contents is None:
            if not target.is_file():
                raise FileExistsError(f"{path} exists and is not a plain file; choose another name")
        elif not target.is_dir():
            raise FileExistsError(f"{path} exists and is not a folder; choose another name")
        elif stranger := self._first_stranger(self._contents):
            raise FileExistsError(
                f"{path} holds {stranger}, which is no part of this output, so the folder is not"
                " replaced; name a new one"
            )
        elif target.is_mount() or target.samefile(Path.cwd()):
            raise ValueError(f"{path} is in use and cannot be replaced; name a folder inside it")
        elif not any(target.iterdir()):
            return
        if not self._overwrite:
            raise FileExistsError(f"{path} exists; pass --overwrite to replace it")

    def _first_stranger(self, contents: re.Pattern[str]) -> str | None:
        for entry in self._target.rglob("*"):
            name = entry.relative_to(self._target).as_posix()
            if not (contents.fullmatch(name) or _FILE_BROWSERS_LITTER.fullmatch(name)):
                return name
        return None

    def _unused_sibling(self, label: str) -> Path:
        target = self._target
        stem, suffix = (target.name, "") if self._contents else (target.stem, target.suffix)
        labels = itertools.chain([label], (f"{label}-{n}" for n in itertools.count(2)))
        names = (f"{stem}.{label}{suffix}" for label in labels)
        taken = {entry.name for entry in target.parent.iterdir()}
        # An .npz gathers its frames under its own name with .npy added.
        return target.with_name(next(name for name in names if not {name, f"{name}.npy"} & taken))
