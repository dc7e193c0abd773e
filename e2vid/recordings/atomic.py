"""Where an output goes, and how it gets there without costing anything that exists.

It is written under a partial name beside its destination, which is replaced only at the end.
"""

import errno
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_FILE_BROWSERS_LITTER = re.compile(r"(.*/)?(\.DS_Store|Thumbs\.db|desktop\.ini)")
_MAX_STEM = 56  # characters of 4 bytes still leave room for a label in a name of 255


class OutputExists(FileExistsError):
    """A finished output is there, which `overwrite` would replace."""


@contextmanager
def replacing(
    path: str | Path, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a sibling of `path`, with its suffix, that becomes `path` if the block succeeds."""
    destination = Destination(Path(path), None, overwrite, inputs)
    unique = destination.partial_path(uuid.uuid4().hex[:8])
    temporary = unique.with_name(f".{unique.name}")  # hidden from whatever searches the folder
    try:
        yield temporary
        destination.replace_with(temporary)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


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
            for source in filter(Path.exists, map(Path.expanduser, inputs)):
                if relation := self._relation_to(source):
                    raise ValueError(f"{path} {relation} the input {source}; choose another output")
        self._check()

    def partial_path(self, label: str = "partial") -> Path:
        """An unused name, so that what an earlier run left is kept too."""
        self._target.parent.mkdir(parents=True, exist_ok=True)
        return self._unused_sibling(label)

    def copy_mode(self, partial: Path, owner: int = 0) -> None:
        """What takes the place of a private output is private too. `owner` adds permissions."""
        if self._target.exists() and partial.exists():
            partial.chmod(self._target.stat().st_mode & 0o7777 | owner)

    def replace_with(self, finished: Path) -> None:
        self._check()  # again: the run may have taken an hour
        # Some file systems report a full disk only now. A new folder is spared the wait.
        for file in finished.rglob("*") if self._target.is_dir() else [finished]:
            if file.is_file():
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
        self.copy_mode(finished)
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

    def _relation_to(self, source: Path) -> str | None:
        if source.samefile(self._target):
            return "is"
        if any(map(source.samefile, self._target.parents)):
            return "lies inside"
        return "holds" if any(map(self._target.samefile, source.resolve().parents)) else None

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
        elif os.path.ismount(target) or target.samefile(Path.cwd()):
            raise ValueError(f"{path} is in use and cannot be replaced; name a folder inside it")
        elif not any(target.iterdir()):
            return
        if not self._overwrite:
            raise OutputExists(f"{path} exists; pass --overwrite to replace it")

    def _first_stranger(self, contents: re.Pattern[str]) -> str | None:
        for entry in self._target.rglob("*"):
            name = entry.relative_to(self._target).as_posix()
            if not (contents.fullmatch(name) or _FILE_BROWSERS_LITTER.fullmatch(name)):
                return name
        return None

    def _unused_sibling(self, label: str) -> Path:
        target = self._target
        stem, suffix = (target.name, "") if self._contents else (target.stem, self.path.suffix)
        labels = itertools.chain([label], (f"{label}-{n}" for n in itertools.count(2)))
        names = (f"{stem[:_MAX_STEM]}.{label}{suffix}" for label in labels)
        taken = {entry.name for entry in target.parent.iterdir()}
        # An .npz gathers its frames under its own name with .npy added.
        return target.with_name(next(name for name in names if not {name, f"{name}.npy"} & taken))
