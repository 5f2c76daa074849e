#!/usr/bin/env python3
"""Follows cubinspect's advice with the real compiler, and times it.

Usage: tools/time_advice.py CUBINSPECT FOLDER SOURCE...

A source is one of fixtures/advice/*.cu. It needs nvcc on PATH, CuPy and a Hopper GPU.
Each kernel is built without launch bounds and under five of them, and from each build `show` and
`tune` are followed. It prints the results of docs/advice.md, leaves the builds in FOLDER, and
fails if any advice made its kernel more than 5% slower.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cupy

THREADS_PER_SM, BLOCKS_PER_SM = 2048, 32
# The starting bounds, as shares of the most blocks that fit. 0 is no bounds.
STARTS = (0, 0.125, 0.25, 0.5, 0.75, 1)
ROUNDS, LAUNCHES = 7, 3
HARM = 1.05
ADVISERS = ("show", "tune", "worth timing")


@dataclass(frozen=True)
class Build:
    source: Path
    kernel: str
    threads: int
    grid: int
    n: int
    blocks: int = 0
    """The second launch bound; 0 for no bounds."""
    fixed: bool = False
    """Whether the source follows the advice on FP64, division or local arrays."""
    padding: int = 0

    def __str__(self) -> str:
        return f"{self.kernel}.{self.threads}.{self.blocks}.{self.fixed:d}.{self.padding}"

    def has_macro(self, name: str) -> bool:
        return name in self.source.read_text().split(f"ONLY_{self.kernel} ")[1].split("ONLY_")[0]


@dataclass(frozen=True)
class Move:
    adviser: str
    start: Build
    end: Build


def starts_of(source: Path) -> list[Build]:
    builds = []
    for name, *launch in re.findall(r"#ifdef ONLY_(\w+) // (\d+) (\d+) (\d+)", source.read_text()):
        threads, grid, n = map(int, launch)
        most = min(THREADS_PER_SM // threads, BLOCKS_PER_SM)
        for blocks in sorted({round(share * most) for share in STARTS}):
            builds.append(Build(source, name, threads, grid, n, blocks))
    return builds


def compile_build(build: Build, root: Path) -> None:
    folder = root / str(build)
    folder.mkdir(parents=True, exist_ok=True)
    bounds = f"__launch_bounds__({build.threads}, {build.blocks})" if build.blocks else ""
    macros = {"BOUNDS": bounds, "FIXED": int(build.fixed), "PADDING": build.padding}
    (folder / "bounds.h").write_text("".join(f"#define {k} {v}\n" for k, v in macros.items()))
    options = ["-arch=sm_90", "-fatbin", "-lineinfo", f"-DONLY_{build.kernel}", f"-I{folder}"]
    subprocess.run(["nvcc", *options, "-o", folder / "k.fatbin", build.source], check=True)


def time_builds(builds: set[Build], root: Path) -> dict[Build, float]:
    """Median milliseconds. A kernel's builds take turns, so that drift touches them alike."""
    cupy.random.seed(1)
    buffers = [cupy.random.random(1 << 26, dtype="float32") for _ in range(3)]
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    samples: dict[Build, list[float]] = {build: [] for build in builds}
    for kernel in sorted({build.kernel for build in builds}):
        modules = {
            build: cupy.RawModule(path=str(root / str(build) / "k.fatbin"))
            for build in builds
            if build.kernel == kernel
        }
        for build, module in list(modules.items()) * ROUNDS:
            function = module.get_function(kernel)
            launch = ((build.grid,), (build.threads,), (*buffers, cupy.int32(build.n)))
            function(*launch)
            start.record()
            for _ in range(LAUNCHES):
                function(*launch)
            stop.record()
            stop.synchronize()
            samples[build].append(cupy.cuda.get_elapsed_time(start, stop) / LAUNCHES)
    return {build: statistics.median(times) for build, times in samples.items()}


def ask(cubinspect: str, command: str, build: Build, root: Path) -> Any:
    options = ["--kernel", build.kernel, "--block-size", str(build.threads), "--format", "json"]
    path = str(root / str(build) / "k.fatbin")
    answer = subprocess.check_output([cubinspect, command, path, *options])
    (root / str(build) / f"{command}.json").write_bytes(answer)
    return json.loads(answer)["kernels"][0]


def pasted(build: Build, line: str | None) -> Build:
    """The build that a line of launch bounds makes of this one."""
    bounds = re.search(r"__launch_bounds__\(\d+, (\d+)\)", line or "")
    return replace(build, blocks=int(bounds[1])) if bounds else build


def followed(start: Build, item: Any) -> Build:
    if threads := item["block_size"]:
        return replace(start, threads=threads, grid=start.grid * start.threads // threads, blocks=0)
    if item["padding_bytes"] and start.has_macro("PADDING"):
        return replace(start, padding=item["padding_bytes"])
    if item["kind"] in ("fp64", "division", "local-array") and start.has_macro("FIXED"):
        return replace(start, fixed=True)
    return pasted(start, item["paste"])


def moves_from(cubinspect: str, start: Build, root: Path) -> list[Move]:
    compile_build(start, root)
    advice = ask(cubinspect, "show", start, root)["advice"]
    moves = [Move("show", start, followed(start, item)) for item in advice]
    tuning = ask(cubinspect, "tune", start, root)
    moves.append(Move("tune", start, pasted(start, tuning["paste"])))
    for variant in tuning["variants"]:
        if variant["worth_timing"]:
            moves.append(Move("worth timing", start, pasted(start, variant["setting"])))
    return [move for move in moves if move.end != start]


def check(cubinspect: str, source: Path, root: Path) -> bool:
    starts = starts_of(source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(lambda start: moves_from(cubinspect, start, root), starts)
        moves = [move for each in found for move in each]
        ends = {move.end for move in moves} - set(starts)
        list(pool.map(lambda build: compile_build(build, root), ends))
    times = time_builds(ends | set(starts), root)
    ratios = {move: times[move.end] / times[move.start] for move in moves}
    lines = [f"{m.adviser}\t{m.start}\t{m.end}\t{ratio:.3f}\n" for m, ratio in ratios.items()]
    (root / f"{source.stem}.tsv").write_text("".join(lines))
    print(f"{source.name}: {len(starts)} builds", flush=True)
    for adviser in ADVISERS:
        if own := [ratio for move, ratio in ratios.items() if move.adviser == adviser]:
            mean, worst = statistics.geometric_mean(own), max(own)
            print(f"  {adviser}: {len(own)} changes; geometric mean {mean:.2f}, worst {worst:.3f}")
    harmful = [move for move, ratio in ratios.items() if ratio > HARM]
    for move in harmful:
        print(f"  slower: {move.adviser}, {move.start} to {move.end}: {ratios[move]:.2f}")
    # A variant that is only worth timing is said to be a gamble.
    return all(move.adviser == "worth timing" for move in harmful)


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    cubinspect, root, *sources = sys.argv[1:]
    results = [check(cubinspect, Path(source).resolve(), Path(root)) for source in sources]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
