"""Triton 3's objects, as the files that its cache would hold of them."""

import json
from collections.abc import Iterator
from typing import Any

from ._image import Image
from ._results import Incomplete


def compiled_kernel(kernel: Any) -> Iterator[Image]:
    """`triton/compiler/compiler.py`: what `compile`, `warmup` and a launch return."""
    metadata = kernel.metadata._asdict()
    if "cubin" not in kernel.asm:
        raise Incomplete(f"{kernel.name} was compiled for {metadata['target']}, and has no cubin")
    stem = f"{metadata['hash']}/{kernel.name}"
    scalars = {key: value for key, value in metadata.items() if isinstance(value, int | str)}
    yield Image(f"{stem}.cubin", kernel.asm["cubin"])
    yield Image(f"{stem}.json", json.dumps({**scalars, "constants": _constants(kernel)}).encode())
    if "ttir" in kernel.asm:
        yield Image(f"{stem}.ttir", kernel.asm["ttir"].encode())


def _constants(kernel: Any) -> dict[str, str]:
    """The `tl.constexpr` arguments by name. A kernel that is compiled from IR has none."""
    named = {}
    for key, value in getattr(kernel.src, "constants", {}).items():
        # A key is a name, an index or, from 3.3, a path of indexes.
        index, *within = key if isinstance(key, tuple) else (key,)
        name = kernel.src.fn.arg_names[index] if isinstance(index, int) else index
        value = getattr(value, "value", value)
        named[".".join(map(str, [name, *within]))] = str(getattr(value, "__name__", value))
    return named


def jit_function(function: Any) -> Iterator[Image]:
    """`triton/runtime/jit.py`: every variant that it has compiled, on any device."""
    if hasattr(function, "device_caches"):
        caches = [kernels for kernels, *_ in function.device_caches.values()]
    else:  # Before 3.3.
        caches = list(function.cache.values())
    for kernels in caches:
        for kernel in kernels.values():
            yield from compiled_kernel(kernel)


def wrapper(wrapped: Any) -> Iterator[Image]:
    """`triton/runtime/autotuner.py`: `autotune` and `heuristics` keep their function in `fn`."""
    while type(wrapped).__name__ in ("Autotuner", "Heuristics"):
        wrapped = wrapped.fn
    return jit_function(wrapped)
