#!/usr/bin/env python3
"""Holds `launch` and `check` against this machine's GPU. Needs `cuda-bindings` and NumPy.

check-launches.py CUBINSPECT CUBIN...

It runs the kernels, so it is only for the cubins in fixtures/bin: each of their kernels takes a
pointer first, and is safe with zeros in that buffer and in its other arguments.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from cuda.bindings import driver as cu

PROBLEMS = ["7", "1000", "10000000", "1920x1080", "5x3000", "200x100x70"]
BLOCKS = [[size, 1, 1] for size in (32, 256, 257, 384, 385, 512, 768, 1024, 1025)]
BLOCKS += [[16, 16, 1], [32, 33, 1], [1, 1, 64], [1, 1, 65]]
DYNAMIC_SHARED = [4100, 45056, 45057, 49152, 49153, 183296, 183297, 232448, 232449]
BUFFER_BYTES = 1 << 20
SUCCESS = cu.CUresult.CUDA_SUCCESS
OPT_IN = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

# What was tried, whether the driver agreed, and the case in words.
Trial = tuple[str, bool, str]


def ok(result: tuple[Any, ...]) -> Any:
    if result[0] != SUCCESS:
        raise RuntimeError(result[0].name)
    return result[-1]


class Gpu:
    def __init__(self) -> None:
        ok(cu.cuInit(0))
        device = ok(cu.cuDeviceGet(0))
        ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(device))))

        def attribute(name: str) -> Any:
            key = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return ok(cu.cuDeviceGetAttribute(key, device))

        major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        self.sm_count = attribute("MULTIPROCESSOR_COUNT")
        self.arch = f"sm_{major}{minor}"
        self.name = ok(cu.cuDeviceGetName(80, device)).split(b"\0")[0].decode()
        self.buffer = ok(cu.cuMemAlloc(BUFFER_BYTES))

    def launches(
        self,
        kernel: tuple[str, str],
        grid: list[int],
        block: list[int],
        dynamic: int,
        opt_in: bool,
        cooperative: bool = False,
    ) -> bool:
        # An opt-in stays with a function, so each launch loads its own.
        module = ok(cu.cuModuleLoad(kernel[0].encode()))
        function = ok(cu.cuModuleGetFunction(module, kernel[1].encode()))
        if opt_in:
            cu.cuFuncSetAttribute(function, OPT_IN, dynamic)
        pointer, zeros = np.array([int(self.buffer)], np.uint64), np.zeros(1000, np.uint64)
        error, _, size = cu.cuFuncGetParamInfo(function, 1)
        second = pointer if error == SUCCESS and size == 8 else zeros
        arguments = np.array([pointer.ctypes.data, second.ctypes.data], np.uint64)
        ok(cu.cuMemsetD8(self.buffer, 0, BUFFER_BYTES))
        common = function, *grid, *block, dynamic, 0, arguments.ctypes.data
        (error,) = (
            cu.cuLaunchCooperativeKernel(*common) if cooperative else cu.cuLaunchKernel(*common, 0)
        )
        ok(cu.cuCtxSynchronize())
        ok(cu.cuModuleUnload(module))
        return bool(error == SUCCESS)


def ask(*words: str) -> Any:
    command = [sys.argv[1], *words, "--no-config", "--format=json"]
    return json.loads(subprocess.run(command, capture_output=True).stdout)


def proposed(gpu: Gpu, cubin: str) -> Iterator[Trial]:
    target = f"--arch={gpu.arch}", f"--sm-count={gpu.sm_count}", "--dynamic-shared=8"
    for problem, per_thread in product(PROBLEMS, [4, 100]):
        options = f"--problem={problem}", f"--dynamic-shared-per-thread={per_thread}"
        for plan in ask("launch", cubin, *target, *options)["launches"]:
            kernel, case = (cubin, plan["kernel"]), json.dumps(plan)
            rest = plan["block"], plan["dynamic_shared_bytes"], plan["needs_opt_in"]
            yield "proposed, and runs", gpu.launches(kernel, plan["grid"], *rest), case
            if not plan["cluster"]:
                fits, overflows = (
                    gpu.launches(kernel, [plan["min_grid"] + more, 1, 1], *rest, cooperative=True)
                    for more in (0, 1)
                )
                yield "min_grid is the largest cooperative grid", fits and not overflows, case


def checked(gpu: Gpu, cubin: str) -> Iterator[Trial]:
    for block, dynamic in product(BLOCKS, DYNAMIC_SHARED):
        shape = "x".join(map(str, block))
        report = ask("check", cubin, f"--block-size={shape}", f"--dynamic-shared={dynamic}")
        for row in report["kernels"]:
            kernel, case = (cubin, row["name"]), f"{row['name']}, block {shape}, {dynamic} bytes"
            findings = [each for each in report["findings"] if each["kernel"] == row["name"]]
            launch = kernel, row["cluster_size"] or [1, 1, 1], block, dynamic
            if any(finding["severity"] == "error" for finding in findings):
                yield "refused, and fails", not gpu.launches(*launch, opt_in=True), case
            elif any(finding["rule"] == "shared-opt-in" for finding in findings):
                outcomes = [gpu.launches(*launch, opt_in) for opt_in in (False, True)]
                yield "needs the opt-in, and runs only with it", outcomes == [False, True], case
            else:
                yield "passed, and runs", gpu.launches(*launch, opt_in=False), case


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    gpu = Gpu()
    print(f"{gpu.name}, {gpu.sm_count} SMs, driver for CUDA {ok(cu.cuDriverGetVersion())}")
    tried, agreed = Counter[str](), Counter[str]()
    for cubin in sys.argv[2:]:
        for kind, agrees, case in [*proposed(gpu, cubin), *checked(gpu, cubin)]:
            tried[kind] += 1
            agreed[kind] += agrees
            if not agrees:
                print(f"{cubin}: not so: {kind}: {case}")
    for kind, count in tried.items():
        print(f"{kind}: {agreed[kind]} of {count}")
    sys.exit(not tried or agreed != tried)


if __name__ == "__main__":
    main()
