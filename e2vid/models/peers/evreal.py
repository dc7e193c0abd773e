"""Any method of a checkout of EVREAL, or of a fork of it, built by that checkout's own code."""

import importlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

from e2vid.models.old_pickles import zipped
from e2vid.models.peers.checkpoints import foreign_objects
from e2vid.models.peers.peer import Peer
from e2vid.models.peers.stateful import Stateless

PREFIX = "evreal:"
_FINISHES = ("none", "robust", "exprobust")
# What eval.py imports only to score and print. Left out, their many packages are not needed.
_UNUSED = ("dataset", "utils.eval_metrics", "utils.eval_utils", "utils.timers", "yachalk")


def from_checkout(source: str) -> Peer:
    """`source` is evreal:FOLDER:METHOD. This imports and runs the code in that folder."""
    place, _, name = source.removeprefix(PREFIX).rpartition(":")
    folder = Path(place).expanduser().resolve()
    configs = {file.stem: file for file in sorted(folder.glob("config/method/*.json"))}
    if not (place and configs):
        raise FileNotFoundError(f"{source}: write evreal:FOLDER:METHOD, with a checkout of EVREAL")
    if name not in configs:
        raise ValueError(f"{folder} has no method {name}; choose from {', '.join(configs)}")
    config = json.loads(configs[name].read_bytes())
    if (finish := config.get("post_process_norm", "none")) not in _FINISHES:
        raise ValueError(f"{configs[name]}: {finish} is none of {', '.join(_FINISHES)}")
    try:
        with _importing_from(folder):
            build = importlib.import_module("eval").get_model_from_checkpoint_path
            config_class = importlib.import_module("parse_config").ConfigParser
            with foreign_objects(config_class), zipped(folder / config["model_path"]) as weights:
                model = build(config["model_name"], str(weights)).cpu()
    except ModuleNotFoundError as error:
        raise ImportError(f"{folder} needs the package {error.name}; install it") from error
    except Exception as error:  # it is not our code, and may raise anything
        raise ValueError(f"{source}: {' '.join(str(error).split())}") from error
    model.reset_states()
    return Peer(
        Stateless(model, logarithmic=finish == "exprobust"),
        normalise=config.get("event_tensor_normalization", False),
        stride=2**model.num_encoders,
        stretch=finish != "none",
    )


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Checkouts share names such as `model` and `utils`, so each one's are forgotten again."""
    own = {path.stem for path in folder.iterdir()} - sys.stdlib_module_names | set(_UNUSED)

    def take_out() -> dict:
        names = [name for name in sys.modules if name.partition(".")[0] in own]
        return {name: sys.modules.pop(name) for name in names}

    others = take_out()
    sys.modules.update({name: Mock() for name in _UNUSED})
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        take_out()
        sys.modules.update(others)
