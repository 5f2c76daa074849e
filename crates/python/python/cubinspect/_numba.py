"""Numba-CUDA's objects, after `numba/cuda/dispatcher.py` and `codegen.py`."""

from collections.abc import Iterator
from typing import Any

from ._image import Image


def dispatcher(function: Any) -> Iterator[Image]:
    """Every signature that it has compiled. `forall` keeps its own among the specializations."""
    for owner in (function, *function.specializations.values()):
        for kernel in owner.overloads.values():
            # The overloads of a device function are no kernels.
            if hasattr(kernel, "entry_name"):
                # `get_cubin` would need a current device, and link for it.
                for cubin in kernel.library._cubin_cache.values():
                    data = bytes(getattr(cubin, "code", cubin))
                    yield Image(f"<{function.py_func.__qualname__}>", data, kernel.entry_name)


def launch_configuration(launch: Any) -> Iterator[Image]:
    """`function[grid, block, stream, shared_bytes]`, whose block has three axes."""
    x, y, z = launch.blockdim
    for image in dispatcher(launch.dispatcher):
        yield image._replace(block=(x, y, z), dynamic_shared_bytes=launch.sharedmem or 0)
