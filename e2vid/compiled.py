"""How this package compiles its numba kernels."""

import logging
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

LOOK_AHEAD = 16  # turns of a loop by which a prefetch leads
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any], *, parallel: bool = False) -> Any:
    """Compile on first use, and keep the result beside the package or in the user's cache."""
    # numba names the cache for the function, and sees edits to its own file alone.
    function.__qualname__ += f"_{_imports_checksum(function.__module__):x}"
    try:
        return numba.njit(function, cache=True, parallel=parallel, **_OPTIONS)
    except RuntimeError:  # neither place is writable
        return numba.njit(function, parallel=parallel, **_OPTIONS)


@cache
def _imports_checksum(module: str) -> int:
    """Of the sources that a module takes names from within its package, and of theirs in turn."""
    package, checksum = module.partition(".")[0], 0
    for name in re.findall(rf"^from ({package}\S*) import", _source(module), re.MULTILINE):
        checksum = zlib.crc32(_source(name).encode(), checksum ^ _imports_checksum(name))
    return checksum


def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text("utf-8")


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


def element_address(
    context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any
) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring this element's cache line near. The index may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = element_address(context, builder, signature, arguments)
        read, keep, data = map(ir.IntType(32), (0, 3, 1))
        operands = [builder.bitcast(address, cgutils.voidptr_t), read, keep, data]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, operands)

    return types.void(array, types.intp), generate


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
