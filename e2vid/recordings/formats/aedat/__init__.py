"""The files of iniVation's cameras, from jAER, cAER and DV."""

import re
from typing import BinaryIO

_HEADER_LINE = re.compile(rb"#[^\0-\x08\x0e-\x1f]*\n")
_SENSORS = {  # the first that is part of a chip's name counts
    "davis240": (240, 180),
    "dvs240": (240, 180),
    "sbret": (240, 180),
    "davis346": (346, 260),
    "davis640": (640, 480),
    "davis208": (208, 192),
    "davis128": (128, 128),
    "dvs640": (640, 480),
    "dvxplorer": (640, 480),
    "dvs1280x720": (1280, 720),
    "dvs128": (128, 128),
    "tmpdiff128": (128, 128),
}


def read_header(file: BinaryIO) -> str:
    """The comment lines that open AEDAT 2 and 3. Leaves the file at the first byte after them."""
    lines = []
    while _HEADER_LINE.fullmatch(line := file.readline(1 << 20)):
        lines.append(line)
        if line.startswith((b"#End Of ASCII Header", b"#!END-HEADER")):
            break
    else:
        file.seek(file.tell() - len(line))
    return b"".join(lines).decode(errors="replace")


def chip_size(chip: str) -> tuple[int, int] | None:
    return next((size for name, size in _SENSORS.items() if name in chip.lower()), None)
