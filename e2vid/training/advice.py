"""Lightning's tips and warnings that do not apply to these runs."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_ADVICE = (
    "LightningCLI's args parameter",
    ".*does not have many workers",
    ".*smaller than the logging interval",
    ".*LeafSpec",
    "The dirpath has changed",
    ".*exists and is not empty",
    ".*has `__len__` defined",
    "(?s).*(deprecated in v4|JsonargparseDeprecationWarning)",
)


@contextmanager
def without_advice() -> Iterator[None]:
    def is_no_tip(record: logging.LogRecord) -> bool:
        return "Tip:" not in record.getMessage()

    logging.getLogger("lightning.pytorch.utilities.rank_zero").addFilter(is_no_tip)
    with warnings.catch_warnings():
        for advice in _ADVICE:
            warnings.filterwarnings("ignore", advice)
        yield
