#!/usr/bin/env python3
"""Holds the Python module against what Triton, CuPy and Numba-CUDA say of their own kernels.

It needs a GPU, those three, PyTorch, and the module installed. Each kernel is launched. The values
of the frameworks are the driver's, and so are the blocks per SM.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

CACHES = {name: tempfile.mkdtemp() for name in ("TRITON", "CUPY", "NUMBA")}
os.environ.update({f"{name}_CACHE_DIR": folder for name, folder in CACHES.items()})

import cupy  # noqa: E402
import numpy  # noqa: E402
import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402

import cubinspect  # noqa: E402

# NumPy 2.5 has dropped this name, which Numba-CUDA still asks for.
numpy.row_stack = numpy.vstack
from numba import cuda  # noqa: E402

# What is compared: its name, our value, and the framework's.
Comparison = tuple[str, object, object]

SOURCE = """
template <int N> __global__ void __launch_bounds__(1024) mix(float* p, int n) {
    extern __shared__ float pool[];
    __shared__ float fixed[100];
    float a[N];
    pool[threadIdx.x] = fixed[threadIdx.x % 100] = p[threadIdx.x];
    __syncthreads();
    _Pragma("unroll") for (int i = 0; i < N; i++) a[i] = p[i * n + threadIdx.x];
    _Pragma("unroll 1") for (int j = 0; j < n; j++) {
        _Pragma("unroll") for (int i = 0; i < N; i++)
            a[i] = a[i] * a[(i + 3) % N] + pool[j] + fixed[j];
    }
    _Pragma("unroll") for (int i = 0; i < N; i++) p[i * n + threadIdx.x] = a[i];
}
extern "C" __global__ void fill(float* p, int n) { p[threadIdx.x] = n; }
"""


def blocks_per_sm(function: int, block: int, shared_bytes: int) -> int:
    driver = cupy.cuda.driver
    return int(driver.occupancyMaxActiveBlocksPerMultiprocessor(function, block, shared_bytes))


def only(source: object, **options: Any) -> Any:
    (kernel,) = cubinspect.inspect(source, **options).kernels
    return kernel


@triton.jit  # type: ignore[untyped-decorator]
def product(a: tl.tensor, c: tl.tensor, steps: tl.int32, SIZE: tl.constexpr) -> None:
    tile = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for step in range(steps):
        at = a + tile + 2 * step * SIZE * SIZE
        total += tl.dot(tl.load(at), tl.load(at + SIZE * SIZE))
    tl.store(c + tile, total)


def with_triton() -> Iterator[Comparison]:
    a = torch.zeros(1 << 18, dtype=torch.float16, device="cuda")
    c = torch.zeros(1 << 14, device="cuda")
    registers = []
    for size, warps in (32, 4), (64, 4), (128, 8), (128, 2):
        compiled = product[(1,)](a, c, 4, SIZE=size, num_warps=warps, num_stages=2)
        kernel, shared = only(compiled), compiled.metadata.shared
        fit = kernel.occupancy
        registers.append(compiled.n_regs)
        yield "registers", kernel.registers, compiled.n_regs
        yield "stack", kernel.stack_bytes, 4 * compiled.n_spills
        yield "launch", (fit.block_size, fit.dynamic_shared_bytes), (32 * warps, shared)
        yield "blocks", fit.blocks_per_sm, blocks_per_sm(compiled.function, 32 * warps, shared)
    tuned = triton.autotune([triton.Config({"SIZE": 32})], key=[])(product)
    for source in product, tuned, CACHES["TRITON"]:
        kernels = cubinspect.inspect(source).kernels
        yield "all variants", sorted(each.registers or 0 for each in kernels), sorted(registers)
    print(cubinspect.inspect(product))


def with_cupy() -> Iterator[Comparison]:
    data, names = cupy.zeros(1 << 16, "f"), ["mix<8>", "mix<80>"]
    module = cupy.RawModule(code=SOURCE, name_expressions=names)
    raws = [*map(module.get_function, names), cupy.RawKernel(SOURCE, "fill")]
    raws.append(cupy.RawKernel(SOURCE, "fill", backend="nvcc"))
    for raw in raws:
        raw.max_dynamic_shared_size_bytes = 60_000
        kernel = only(raw, block_size=128, dynamic_shared=60_000)
        # It is launched afterwards, since reading it must not undo that opt-in.
        raw((1,), (128,), (data, 64), shared_mem=60_000)
        yield "registers", kernel.registers, raw.num_regs
        yield "stack", kernel.stack_bytes, raw.local_size_bytes
        yield "shared", kernel.shared_bytes, raw.shared_size_bytes
        yield "blocks", kernel.occupancy.blocks_per_sm, blocks_per_sm(raw.kernel.ptr, 128, 60_000)
        yield "upper bound", only(raw).occupancy.upper_bound, raw.name != "fill"
    expected = {(raw.name, raw.num_regs) for raw in raws}
    for source in module, CACHES["CUPY"]:
        found = {(kernel.name, kernel.registers) for kernel in cubinspect.inspect(source).kernels}
        yield "all kernels", found & expected, expected
    print(cubinspect.inspect(module))


@cuda.jit(cache=True)  # type: ignore[untyped-decorator]
def histogram(values: Any, picks: Any) -> None:
    counts = cuda.local.array(64, numpy.float32)
    pool, at = cuda.shared.array(0, numpy.float32), cuda.threadIdx.x
    for index in range(64):
        counts[picks[index] & 63] = values[index]
    pool[at] = counts[picks[0] & 63]
    cuda.syncthreads()
    values[at] = pool[at ^ 1]


def with_numba() -> Iterator[Comparison]:
    launch = histogram[256, (64, 2), 0, 40_000]
    for element in "fd":
        launch(cupy.zeros(1 << 10, element), cupy.zeros(64, "i"))
    kernels = {kernel.name: kernel for kernel in cubinspect.inspect(launch).kernels}
    yield "signatures", len(kernels), 2
    sm_count = cupy.cuda.Device().attributes["MultiProcessorCount"]
    for overload in histogram.overloads.values():
        kernel: Any = kernels[overload.entry_name]
        fit = kernel.occupancy
        resident = overload.max_cooperative_grid_blocks(128, 40_000)
        yield "registers", kernel.registers, overload.regs_per_thread
        yield "stack", kernel.stack_bytes, overload.local_mem_per_thread
        yield "shared", kernel.shared_bytes, overload.shared_mem_per_block
        yield "launch", (fit.block_size, fit.dynamic_shared_bytes), (128, 40_000)
        yield "blocks", fit.blocks_per_sm, resident // sm_count
    for source in histogram, CACHES["NUMBA"]:
        report = cubinspect.inspect(source)
        yield "all kernels", {kernel.name for kernel in report.kernels}, set(kernels)
        yield "upper bounds", report.summary.architectures[0].unknown_dynamic_shared_kernels, 2
    print(cubinspect.inspect(launch))


def main() -> None:
    frameworks = {"triton": with_triton, "cupy": with_cupy, "numba": with_numba}
    agreed = []
    for name in sys.argv[1:] or frameworks:
        for what, ours, theirs in frameworks[name]():
            agreed.append(ours == theirs)
            print("ok  " if agreed[-1] else "FAIL", name, what, ours, theirs, flush=True)
    cupy.cuda.Device().synchronize()
    print(f"{sum(agreed)} of {len(agreed)} agree")
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
