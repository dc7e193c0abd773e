"""Events as lines of text."""

from pathlib import Path

import numpy as np

from e2vid.recordings.recording import Recording


def write_text(path: Path, recording: Recording) -> int:
    """rpg_e2vid's layout, in seconds; or CSV with a header, in microseconds."""
    as_csv = path.suffix.lower() == ".csv"
    size = recording.width, recording.height
    header = "# size {}x{}\nt_us,x,y,p\n" if as_csv else "{} {}\n"
    gap = "," if as_csv else " "
    count = 0
    with path.open("wb") as file:
        file.write(header.format(*size).encode())
        for events in recording.chunks():
            t = np.abs(events.t)
            time = [_digits(t)] if as_csv else [_digits(t // 10**6), ".", _digits(t % 10**6, 6)]
            sign = ((events.t < 0) * ord("-")).astype(np.uint8)[None]
            parts = [sign, *time, gap, _digits(events.x), gap, _digits(events.y), gap]
            rows = [
                np.full((1, len(t)), ord(part), np.uint8) if isinstance(part, str) else part
                for part in (*parts, _digits(events.p), "\n")
            ]
            file.write(np.concatenate(rows).T.tobytes().translate(None, b"\0"))
            count += len(t)
    return count


def _digits(values: np.ndarray, at_least: int = 1) -> np.ndarray:
    """(D, N) ASCII digits, with NUL for leading zeros: many times faster than `np.savetxt`."""
    digits = np.empty((max(at_least, len(str(values.max()))), len(values)), np.uint8)
    for place, row in enumerate(digits[::-1]):
        higher = values // 10
        row[:] = values - higher * 10 + ord("0")
        if place >= at_least:
            row *= values > 0
        values = higher
    return digits
