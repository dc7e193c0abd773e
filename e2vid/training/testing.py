"""`e2vid test`: Lightning's test loop around the scoring of `e2vid evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from jsonargparse import Namespace
from lightning import LightningModule

from e2vid.evaluation import reports
from e2vid.evaluation.compare import evaluate
from e2vid.evaluation.summary import summaries
from e2vid.models.files import SHIPPED, describe, read_stored
from e2vid.models.network import Network
from e2vid.training.callbacks import run_folder

MODEL = "model"


@dataclass(frozen=True)
class TestSettings:
    """What `e2vid test` scores. Each is as in `e2vid evaluate`.

    Attributes:
        data: recordings with true frames, folders of them, "suite" or "suite:NAME".
        protocol: EVREAL's, the paper's, or the matched scores.
        metrics: these, not the protocol's.
        every: score one frame in this many.
        camera: which camera of a file with several.
    """

    data: str | list[str] = "suite"
    protocol: Literal["evreal", "paper", "matched"] = "evreal"
    metrics: list[str] | None = None
    every: int = 1
    camera: str | None = None


def prepare(options: Namespace) -> None:
    """A test needs trained weights, and none of the training data that its config names."""
    if options.ckpt_path is None and options.model.initial_weights is None:
        raise ValueError("nothing trained to test; pass --ckpt_path or --model.initial_weights")
    for option in "day_photos", "night_photos", "recordings", "unseen_noise", "also_validate":
        options.data[option] = None
    options.data.validation_recordings = None
    options.data.training.noise.recorded = options.data.validation.noise.recorded = "none"


def check_network(network: Network, options: Namespace) -> None:
    """Weights can fit a network whose other settings, such as its window, they never met."""
    source = str(options.ckpt_path or options.model.initial_weights)
    stored = read_stored(SHIPPED.get(source, Path(source)))
    if stored is None or stored[0] != describe(network):
        raise ValueError(
            f"{source} is not of the config's network; pass the config.yaml of its run,"
            " or score it with e2vid evaluate"
        )


def score(module: LightningModule, network: Network, settings: dict[str, Any]) -> None:
    """Logs the means, prints the table, and leaves its rows in the run's folder."""
    rows = evaluate(models={MODEL: network, "grey": "grey"}, device=str(module.device), **settings)
    for summary in summaries(rows):
        prefix = "/".join(filter(None, ["test", *summary.values("dataset")]))
        for metric in summary.metrics:
            for mean in summary.means(metric, MODEL):
                module.log(f"{prefix}/{metric}", mean, batch_size=1)
    folder = run_folder(module.trainer)
    if module.trainer.is_global_zero:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "test.json").write_text(reports.as_json(rows), encoding="utf-8")
        print(f"\n{reports.as_terminal(rows)}The rows are in {folder / 'test.json'}")
