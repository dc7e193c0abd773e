"""What makes training data differ between seeds, ranks and epochs, and repeat after resuming."""

from lightning import LightningDataModule


class SeededData(LightningDataModule):
    seed = 0
    _resumed_step = 0

    @property
    def share(self) -> tuple[int, int]:
        """This process's rank, and the number of ranks."""
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def step(self) -> int:
        # Lightning starts the first epoch's loader before it restores its own count.
        return max(self._resumed_step, self.trainer.global_step if self.trainer else 0)

    def state_dict(self) -> dict[str, int]:
        return {"step": self.step}

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self._resumed_step = state_dict["step"]
