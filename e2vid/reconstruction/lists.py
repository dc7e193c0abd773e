"""These live in `e2vid.recordings.lists`."""

from e2vid.recordings.lists import read_pixel_mask, read_times_us

__all__ = ["read_pixel_mask", "read_times_us"]
