"""Takes runs through a sequence side by side, and keeps only the sums of their scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from e2vid.evaluation import flow, metrics
from e2vid.evaluation.contact_sheet import FRAMES_SHOWN, thumbnail
from e2vid.evaluation.methods import Run
from e2vid.evaluation.perceptual import FeatureDistance, Lpips, VggDistance, WeightsUnavailable
from e2vid.evaluation.protocols import METRICS
from e2vid.evaluation.rows import Row
from e2vid.evaluation.sequences import Schedule, Step
from e2vid.evaluation.suite import SuiteClip
from e2vid.recordings import Recording

# For each sequence. VGG16 costs more than any model compared, seven times FireNet.
MATCHED_LPIPS_PIXELS = 500_000
_PLAIN = {
    "mse": metrics.mse,
    "ssim": metrics.ssim,
    "matched_correlation": metrics.correlation,
    "matched_mse": metrics.mse,
    "matched_ssim": metrics.ssim,
}


@dataclass
class Tally:
    """One run's scores so far, and a few of its pictures."""

    model: str
    window: str
    sums: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    counts: Counter[str] = field(default_factory=Counter)
    thumbnails: list[np.ndarray] = field(default_factory=list)

    def means(self) -> dict[str, float]:
        return {name: total / self.counts[name] for name, total in self.sums.items()}

    def merit(self) -> float:
        """What decides between a peer's windows."""
        return self.means()["matched_correlation"]


class Scorer:
    """Holds the networks behind the metrics `names`.

    A metric whose network cannot be downloaded is an error if `required`. Otherwise it moves from
    `names` to `not_measured`.
    """

    def __init__(
        self,
        names: Sequence[str],
        required: bool,
        lpips_net: str,
        matched_lpips_frames: int | None,
        flow_name: str,
        device: str,
    ) -> None:
        self.device, self._flow_name, self._lpips_net = device, flow_name, lpips_net
        self._asked, self._matched_lpips_frames = names, matched_lpips_frames
        self.not_measured: dict[str, str] = {}
        self._distances: dict[str, FeatureDistance] = {}
        lpips = cache(Lpips)
        for name in names:
            try:
                if name in ("lpips", "matched_lpips"):
                    net = lpips_net if name == "lpips" else "vgg"
                    self._distances[name] = lpips(net).to(device)
                elif name == "vgg_distance":
                    self._distances[name] = VggDistance().to(device)
            except WeightsUnavailable as error:
                if required:
                    raise
                self.not_measured[name] = str(error)
        self.names = [name for name in names if name not in self.not_measured]
        use_raft = "temporal" in names and flow_name == "raft"
        self._estimate: flow.Estimator = flow.Raft(device) if use_raft else flow.dis

    def conditions(self, schedule: Schedule) -> Row:
        matched = "matched_lpips" in self._asked
        return {
            "lpips_network": self._lpips_net if "lpips" in self._asked else None,
            "matched_lpips_network": "vgg" if matched else None,
            "matched_lpips_frames": len(self._lpips_sample(schedule)) if matched else None,
            "flow": self.flow_name(schedule.source.recording),
        }

    def results(self, tally: Tally) -> Row:
        means = tally.means()
        reasons = {"temporal": "needs two scored frames", **self.not_measured}
        return {
            "window": tally.window,
            **{name: means.get(name) if name in self._asked else None for name in METRICS},
            "not_measured": {name: reasons[name] for name in self._asked if name not in means},
        }

    def _lpips_sample(self, schedule: Schedule) -> set[int]:
        recording = schedule.source.recording
        affordable = max(1, MATCHED_LPIPS_PIXELS // (recording.width * recording.height))
        return schedule.sample(self._matched_lpips_frames or affordable)

    def flow_name(self, recording: Recording) -> str | None:
        if "temporal" not in self.names:
            return None
        simulated = isinstance(recording, SuiteClip)
        if self._flow_name == "exact" and not simulated:
            raise ValueError(f"{recording.path}: only the suite has exact flow; use dis or raft")
        return {"auto": "exact" if simulated else "dis"}.get(self._flow_name, self._flow_name)

    @torch.inference_mode()
    def score(
        self, schedule: Schedule, runs: Sequence[tuple[str, Run]], progress: bool = True
    ) -> tuple[list[Tally], list[np.ndarray]]:
        """A tally for each named run, and the true frames behind their thumbnails."""
        tallies, true_thumbnails = [Tally(name, run.window) for name, run in runs], []
        scored, shown = set(schedule.scored.tolist()), schedule.sample(FRAMES_SHOWN)
        sampled, names = self._lpips_sample(schedule), {*self.names, "matched_correlation"}
        # The first frame's predecessor is outside the cut, or was never fed.
        paired = scored - {schedule.scored[0]} if "temporal" in names else set()
        before: tuple[Step, list[Tensor]] | None = None
        sequence, hidden = schedule.source.name, None if progress else True
        for step in tqdm(
            schedule.steps(), sequence, len(schedule.fed), leave=False, disable=hidden
        ):
            for _, run in runs:
                run.push(step.events)
            if step.number not in scored and step.number + 1 not in paired:
                continue
            pictures = [self._picture(name, run, step, sequence) for name, run in runs]
            if step.number in scored:
                due = names if step.number in sampled else names - {"matched_lpips"}
                scores = list(self._stills(pictures, self._truth(step), due))
                if before and step.number in paired:
                    scores += self._motion(schedule.source.recording, *before, step, pictures)
                for index, name, value in scores:
                    tallies[index].sums[name] += value.item()
                    tallies[index].counts[name] += 1
            if step.number in shown:
                true_thumbnails.append(thumbnail(self._truth(step)))
                for tally, picture in zip(tallies, pictures, strict=True):
                    tally.thumbnails.append(thumbnail(picture))
            before = step, pictures
        return tallies, true_thumbnails

    def _picture(self, name: str, run: Run, step: Step, sequence: str) -> Tensor:
        picture = run.picture(step.frame.t_us)
        if np.isnan(picture).any():
            raise ValueError(f"{name} gave NaN for frame {step.number} of {sequence}")
        return torch.from_numpy(picture).to(self.device)[None, None]

    def _truth(self, step: Step) -> Tensor:
        return torch.tensor(step.frame.image, device=self.device)[None, None] / 255

    def _stills(
        self, pictures: list[Tensor], truth: Tensor, names: set[str]
    ) -> Iterator[tuple[int, str, Tensor]]:
        matched = [metrics.match(picture, truth) for picture in pictures]
        for name in names:
            images = matched if name.startswith("matched_") else pictures
            if name in _PLAIN:
                yield from ((k, name, _PLAIN[name](image, truth)) for k, image in enumerate(images))
            elif distance := self._distances.get(name):
                true_features = distance.features(truth)
                for k, image in enumerate(images):
                    yield k, name, distance.between(distance.features(image), true_features)

    def _motion(
        self,
        recording: Recording,
        before: Step,
        earlier: list[Tensor],
        step: Step,
        later: list[Tensor],
    ) -> Iterator[tuple[int, str, Tensor]]:
        if isinstance(recording, SuiteClip) and self.flow_name(recording) == "exact":
            motion = torch.from_numpy(recording.flow(before.number))
        else:
            motion = self._estimate(before.frame.image, step.frame.image)
        truths = self._truth(before), self._truth(step), motion[None].to(self.device)
        for k, pair in enumerate(zip(earlier, later, strict=True)):
            yield k, "temporal", metrics.temporal_error(*pair, *truths)
