"""Other people's networks keep their memory in attributes. Ours pass it in and out."""

from typing import Any

from torch import Tensor, nn

Memory = list[dict[str, Any]]  # each sub-module's attributes


class Stateless(nn.Module):
    """Lends a memory to `model`, which maps voxels to {"image": picture}, for each call."""

    def __init__(self, model: nn.Module, logarithmic: bool = False) -> None:
        super().__init__()
        self.model, self.logarithmic = model, logarithmic
        self._torch_s_own = set(vars(nn.Module()))
        self._fresh = self._memory()

    def forward(self, voxels: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
        self._lend(memory or self._fresh)
        try:
            picture = self.model(voxels)["image"]
            return picture.exp() if self.logarithmic else picture, self._memory()
        finally:
            self._lend(self._fresh)

    def _memory(self) -> Memory:
        return [
            {name: value for name, value in vars(part).items() if name not in self._torch_s_own}
            for part in self.model.modules()
        ]

    def _lend(self, memory: Memory) -> None:
        for part, attributes in zip(self.model.modules(), memory, strict=True):
            vars(part).update({name: _copied(value) for name, value in attributes.items()})


def _copied(value: Any) -> Any:
    """A network replaces the items of its lists."""
    return list(map(_copied, value)) if type(value) is list else value
