"""CuPy's objects, after `cupy/_core/raw.pyx` and `cupy/cuda/compiler.py`.

CuPy hands each image to the driver and keeps no copy. So it is asked to load the module once more,
most often from its cache, into a `Module` that keeps the image. Neither object knows a launch.
"""

import copy
import io
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ._image import Image

# CuPy memoizes a module by its source and its log, so with a log of ours it loads each once more.
_LOG = io.StringIO()
_LOCK = threading.Lock()


def raw_kernel(kernel: Any) -> Iterator[Image]:
    # A copy has no loaded function yet, and the attributes that were set on the original stay.
    data = _contents(kernel, lambda: copy.copy(kernel)._kernel(_LOG).module)
    yield Image(f"<{kernel.name}>", data, kernel.name)


def raw_module(module: Any) -> Iterator[Image]:
    yield Image("<RawModule>", _contents(module, lambda: module._module(_LOG)))


def _contents(raw: Any, load: Callable[[], Any]) -> bytes:
    if raw.file_path is not None:
        return Path(raw.file_path).read_bytes()
    compiler: Any = sys.modules["cupy.cuda.compiler"]
    with _LOCK:
        function = compiler.function

        def keep(module: Any, image: bytes) -> None:
            function.Module.load(module, image)
            module.image = image

        keeping = type("Module", (function.Module,), {"load": keep})
        compiler.function = SimpleNamespace(**{**vars(function), "Module": keeping})
        try:
            # CuPy takes a cubin's last byte, which is 0, for the end of a string, and drops it.
            return bytes(load().image) + b"\0"
        finally:
            compiler.function = function
