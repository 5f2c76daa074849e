"""With the real Triton, which compiles without a GPU when it is given a target."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import cubinspect


@triton.jit  # type: ignore[untyped-decorator]
def product(a: tl.tensor, c: tl.tensor, steps: tl.int32, SIZE: tl.constexpr) -> None:
    tile = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for step in range(steps):
        at = a + tile + 2 * step * SIZE * SIZE
        total += tl.dot(tl.load(at), tl.load(at + SIZE * SIZE))
    tl.store(c + tile, total)


def compiled(size: int, **options: int) -> Any:
    signature = {"a": "*fp16", "c": "*fp32", "steps": "i32", "SIZE": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(2)}
    source = ASTSource(product, signature, {"SIZE": size}, aligned)
    return triton.compile(source, target=GPUTarget("cuda", 80, 32), options=options)


def test_a_compiled_kernel_brings_its_launch() -> None:
    kernel = compiled(128, num_warps=8)
    occupancy = cubinspect.inspect(kernel).kernels[0].occupancy
    assert occupancy is not None and occupancy.block_size == 256
    assert occupancy.dynamic_shared_bytes == kernel.metadata.shared > 101_376
    cubinspect.check(kernel, target="a100")
    with pytest.raises(cubinspect.CheckFailed, match="shared-limit"):
        cubinspect.check(kernel, target="rtx4090")
    with pytest.raises(cubinspect.Incomplete, match="dynamic shared memory"):
        cubinspect.check(kernel.asm["cubin"], target="rtx4090", deny="shared-limit")


def test_variants_are_labelled_by_their_constants_and_pair_with_their_cache() -> None:
    kernels = [compiled(16), compiled(32)]
    assert re.findall(r"\[SIZE=(\d+), num_warps=4", str(cubinspect.inspect(kernels))) == [
        "16",
        "32",
    ]
    folders = [Path(kernel.metadata_group["product.cubin"]).parent for kernel in kernels]
    assert cubinspect.diff(folders, kernels[::-1], deny="code-change").summary.unchanged == 2


def test_a_function_that_never_ran_is_no_pass() -> None:
    tuned = triton.autotune([triton.Config({"SIZE": 16})], key=[])(product)
    for function in product, tuned:
        with pytest.raises(cubinspect.Incomplete, match="Launch or compile it first"):
            cubinspect.check(function)


def test_the_manuals_tests_pass(tmp_path: Path) -> None:
    page = (Path(__file__).parents[2] / "docs/guide/test-jit-kernels.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code)
    run = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "0 warnings in 1 kernel" in done.stdout, done.stdout
