"""Two CPU processes under Lightning's DDP."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

QUICK = Path(__file__).parents[2] / "configs" / "quick.yaml"
WITNESS = """
import json
from lightning import Callback

class Witness(Callback):
    def __init__(self, name: str, epochs: int):
        self.name, self.epochs, self.seen, self.rates = name, epochs, [], []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.seen.append(batch.frames.sum().item())
        self.rates.append(trainer.optimizers[0].param_groups[0]["lr"])

    def on_train_epoch_end(self, trainer, module):
        trainer.should_stop = trainer.current_epoch + 1 == self.epochs

    def on_train_end(self, trainer, module):
        weights = [weight.double().sum().item() for weight in module.parameters()]
        scores = {name: value.item() for name, value in trainer.callback_metrics.items()}
        report = {"seen": self.seen, "rates": self.rates, "weights": weights, "scores": scores}
        json.dump(report, open(f"{self.name}{trainer.global_rank}.json", "w"))
"""


def test_ranks_differ_in_data_agree_in_weights_and_resume_their_schedule(fit, tiny, monkeypatch):
    Path("witness.py").write_text(WITNESS)
    monkeypatch.syspath_prepend(Path.cwd())

    def witnessed(name, epochs):
        witness = {"class_path": "witness.Witness", "init_args": {"name": name, "epochs": epochs}}
        return "--trainer.max_epochs=2", f"--trainer.callbacks+={json.dumps(witness)}"

    def on_two(*options):
        command = [sys.executable, "-m", "e2vid", "fit", f"--config={QUICK}", *tiny, *options]
        ddp = "--trainer.devices=2", "--trainer.strategy=ddp"
        environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        subprocess.run([*command, *ddp], env=environment, check=True, timeout=300)

    def report(name):
        return json.loads(Path(f"{name}.json").read_text())

    on_two(*witnessed("early", 1))
    on_two(*witnessed("late", 2), "--ckpt_path=runs/quick/version_0/checkpoints/last.ckpt")
    early, first, second = report("early0"), report("late0"), report("late1")
    assert len({*early["seen"], *first["seen"], *second["seen"]}) == 9
    assert first["weights"] == second["weights"] != early["weights"]

    assert fit(*witnessed("alone", 2)) == 0
    assert early["rates"] + first["rates"] == pytest.approx(report("alone0")["rates"])
    weights = "--model.initial_weights=runs/quick/version_0/model.safetensors"
    assert fit(weights, "--model.learning_rate=0", *witnessed("whole", 1)) == 0
    for name in "val/ssim", "val/events":
        whole = pytest.approx(report("whole0")["scores"][name], rel=1e-4)
        assert first["scores"][name] == second["scores"][name] == whole
