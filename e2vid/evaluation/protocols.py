"""The protocols and the scores, as data."""

from dataclasses import dataclass
from typing import NamedTuple

from e2vid.events import CountRule


class Metric(NamedTuple):
    label: str
    higher_is_better: bool = False


METRICS = {
    "mse": Metric("MSE"),
    "ssim": Metric("SSIM", higher_is_better=True),
    "lpips": Metric("LPIPS"),
    "vgg_distance": Metric("VGG distance"),
    "matched_correlation": Metric("matched corr.", higher_is_better=True),
    "matched_mse": Metric("matched MSE"),
    "matched_ssim": Metric("matched SSIM", higher_is_better=True),
    "matched_lpips": Metric("matched LPIPS"),
    "temporal": Metric("temporal error"),
}
MATCHED = ("matched_correlation", "matched_ssim", "matched_lpips")
FLOWS = ("auto", "exact", "dis", "raft")


@dataclass(frozen=True)
class Protocol:
    """How a comparison is run.

    Attributes:
        metrics: those that are measured unless others are asked for.
        peer_windows: see `window_rules`. Of several, a peer gets, on each sequence, the one with
            the best matched correlation.
        evreal_framing: events before the first frame and the last frame go unused, and the last
            event before a frame joins the next window.
        mean_over_frames: so that long sequences weigh more. Otherwise all weigh the same.
    """

    metrics: tuple[str, ...]
    peer_windows: tuple[CountRule | None, ...] | None = None
    evreal_framing: bool = False
    mean_over_frames: bool = False


PROTOCOLS = {
    "evreal": Protocol(
        ("mse", "ssim", "lpips", *MATCHED), (None,), evreal_framing=True, mean_over_frames=True
    ),
    "paper": Protocol(("ssim", "mse", "vgg_distance", "temporal"), (CountRule(0.01),)),
    "matched": Protocol(("mse", "ssim", *MATCHED, "temporal")),
}

WARM_UP_S = 10.0
ECD_SIZE, MVSEC_SIZE = (240, 180), (346, 260)
# By sensor size and name: the seconds that EVREAL scores, counted from the earliest stamp.
CUTS_S = {
    (ECD_SIZE, "boxes_6dof"): (5.0, 20.0),
    (ECD_SIZE, "calibration"): (5.0, 20.0),
    (ECD_SIZE, "dynamic_6dof"): (5.0, 20.0),
    (ECD_SIZE, "office_zigzag"): (5.0, 12.0),
    (ECD_SIZE, "poster_6dof"): (5.0, 20.0),
    (ECD_SIZE, "shapes_6dof"): (5.0, 20.0),
    (ECD_SIZE, "slider_depth"): (1.0, 2.5),
    (MVSEC_SIZE, "indoor_flying1"): (10.0, 70.0),
    (MVSEC_SIZE, "indoor_flying2"): (10.0, 70.0),
    (MVSEC_SIZE, "indoor_flying3"): (10.0, 70.0),
    (MVSEC_SIZE, "indoor_flying4"): (10.0, 19.8),
    (MVSEC_SIZE, "outdoor_day1"): (0.0, 60.0),
    (MVSEC_SIZE, "outdoor_day2"): (100.0, 160.0),
}
