"""Video from event cameras. Exports load on first use, so importing this costs nothing."""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "CountRule": "e2vid.events",
    "Events": "e2vid.events",
    "Network": "e2vid.models.network",
    "Reconstructor": "e2vid.reconstruction.reconstructor",
    "Video": "e2vid.reconstruction.video",
    "dense_voxels": "e2vid.sparse",
    "live": "e2vid.reconstruction.live",
    "load_model": "e2vid.models.files",
    "open_recording": "e2vid.recordings",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'e2vid' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
