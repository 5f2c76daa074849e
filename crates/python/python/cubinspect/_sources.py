"""From a source to paths and images. No framework is imported: classes are told by their names."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from . import _cupy, _numba, _triton
from ._image import Image
from ._results import Incomplete

_READERS: dict[tuple[str, str], Callable[[Any], Iterator[Image]]] = {
    ("triton", "CompiledKernel"): _triton.compiled_kernel,
    ("triton", "JITFunction"): _triton.jit_function,
    ("triton", "Autotuner"): _triton.wrapper,
    ("triton", "Heuristics"): _triton.wrapper,
    ("cupy", "RawKernel"): _cupy.raw_kernel,
    ("cupy", "RawModule"): _cupy.raw_module,
    ("numba", "CUDADispatcher"): _numba.dispatcher,
    ("numba", "_LaunchConfiguration"): _numba.launch_configuration,
}


def inputs(source: object) -> list[Image | str]:
    __tracebackhide__ = True
    found = list(_inputs(source))
    if not found:
        raise Incomplete("the list of sources is empty")
    return found if len(found) == 1 else list(_named_apart(found))


def _inputs(source: object) -> list[Image | str]:
    __tracebackhide__ = True
    if isinstance(source, bytes | bytearray | memoryview):
        return [Image("<bytes>", bytes(source))]
    if isinstance(source, str | os.PathLike):
        return [os.fsdecode(source)]
    if isinstance(source, list | tuple):
        return [found for each in source for found in _inputs(each)]
    kind = type(source)
    name = f"{kind.__module__}.{kind.__qualname__}"
    keys = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    reader = next((_READERS[key] for key in keys if key in _READERS), None)
    if reader is None:
        raise TypeError(
            f"cubinspect cannot read a {name}. Pass a path, bytes, or a list of sources; Triton's "
            "CompiledKernel or a @triton.jit function; CuPy's RawKernel or RawModule; or a "
            "@cuda.jit function of Numba. For other kernels, pass the folder of their cache"
        )
    try:
        images = list(reader(source))
    except AttributeError as error:
        raise TypeError(
            f"cubinspect does not know this release's {name} ({error}). Pass its cache folder"
        ) from error
    if not images:
        raise Incomplete(f"this {name} holds no compiled kernel. Launch or compile it first")
    return [*images]


def _named_apart(found: list[Image | str]) -> Iterator[Image | str]:
    """Drops repeats, and numbers the images that only share a name: launches go by name."""
    counts: Counter[str] = Counter()
    for each in dict.fromkeys(found):
        if isinstance(each, Image):
            counts[each.name] += 1
            if counts[each.name] > 1:
                each = each._replace(name=f"{each.name} #{counts[each.name]}")
        yield each
