"""How this package compiles its numba kernels."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any], *, parallel: bool = False) -> Any:
    """Compile on first use, and keep the result beside the package or in the user's cache."""
    try:
        return numba.njit(function, cache=True, parallel=parallel, **_OPTIONS)
    except RuntimeError:  # neither place is writable
        return numba.njit(function, parallel=parallel, **_OPTIONS)


def threaded_kernel(function: Callable[..., Any]) -> Any:
    return kernel(function, parallel=True)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It may not allocate, so it needs no reference counts."""
    return numba.njit(
        function,
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
        **_OPTIONS,
    )


class _CompileNotice(event.Listener):
    """Explains the pause on the first run after installing."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("e2vid."):
            self.given = True
            logging.getLogger("e2vid").warning("Compiling kernels for this processor, once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
