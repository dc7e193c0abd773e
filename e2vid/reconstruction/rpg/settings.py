"""The flags of `run_reconstruction.py` that shape the frames."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Each field is the flag of `run_reconstruction.py` with that name, and has its default."""

    window_size: int | None = None
    num_events_per_pixel: float = 0.35
    fixed_duration: bool = False
    window_duration: float = 33.33
    skipevents: int = 0
    suboffset: int = 0
    flip: bool = False
    color: bool = False
    no_recurrent: bool = False
    unsharp_mask_amount: float = 0.3
    unsharp_mask_sigma: float = 1.0
    bilateral_filter_sigma: float = 0.0
    Imin: float = 0.0
    Imax: float = 1.0
    auto_hdr: bool = False
    auto_hdr_median_filter_size: int = 10
    show_events: bool = False
    event_display_mode: str = "red-blue"
    num_bins_to_show: int = -1

    def __post_init__(self) -> None:
        for name in "window_size", "num_events_per_pixel", "window_duration", "unsharp_mask_sigma":
            if (value := getattr(self, name)) is not None and not 0 < value < 1e15:
                raise ValueError(f"--{name} must be above 0, not {value}")
        for name in "skipevents", "suboffset", "auto_hdr_median_filter_size":
            if (value := getattr(self, name)) < 0:
                raise ValueError(f"--{name} must not be negative, as {value} is")
        for name in "unsharp_mask_amount", "bilateral_filter_sigma", "Imin", "Imax":
            if not math.isfinite(getattr(self, name)):
                raise ValueError(f"--{name} must be a finite number")
        if self.Imin == self.Imax:
            raise ValueError("--Imin and --Imax must differ")
