#!/usr/bin/env python3
"""Times cubinspect against `cuobjdump -res-usage` and against decoding alone. Linux only.

bench.py [--runs N] [--prebuilt FOLDER] [PART...]

PART is libraries (the default), more, code, pipeline, text, growth, gate, scaling or python. The
first run installs its inputs, gigabytes of pinned wheels, under $CUDA_LAB (default
~/.cache/cuda-lab). The part `python` times the module that is installed: `pip install .` first.
"""

import argparse
import csv
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
LAB = Path(os.environ.get("CUDA_LAB", Path.home() / ".cache/cuda-lab"))
CUOBJDUMP = LAB / "cu13/bin/cuobjdump"
MAIN_LIBRARIES = ["libcusparse.so.12", "libcusolver.so.11", "libcublasLt.so.13"]
TEXT_BYTES = 300_000_000

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    peak_mib: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_mib:.0f} MiB"


def measure(command: Command) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Cost(
        time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime
    )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def install(*targets: str) -> None:
    for target in targets:
        subprocess.run([ROOT / "tools/get-cuda", target], check=True, stdout=subprocess.DEVNULL)


def library(name: str) -> Path:
    return next((LAB / "libs").rglob(name))


def repeated(fixture: str, variants: int) -> Path:
    """A fixture over and over, with its kernels named in this many ways."""
    path = LAB / f"{fixture}.{variants}"
    if not path.exists():
        text = (ROOT / "fixtures/bin" / fixture).read_text()
        names = re.findall(r"(?:\.entry |entry function ')(\w+)", text)
        parts = re.split(f"(?<={')|(?<='.join(set(names))})", text)
        copies = range(TEXT_BYTES // len(text))
        with path.open("w") as out:
            out.writelines(str(copy % variants).join(parts) for copy in copies)
    return path


def call_chain(length: int) -> str:
    """PTX with this many functions, each of which calls the last, and a kernel that calls each."""
    parts = [".version 8.0 .target sm_80 .shared .b8 tile[64]; .func f0() { ret; }"]
    for link in range(1, length):
        body = f".local .b8 depot[1]; mov.u32 %r1, tile; call f{link - 1};"
        parts.append(f".func f{link}() {{ {body} }} .entry k{link}() {{ call f{link}; }}")
    return "\n".join(parts)


def sections(count: int) -> str:
    """A configuration with this many [[kernel]] sections. One that matches nothing is an error."""
    letters = "acdeiklmnoprstu"
    names = [f"*{first}*{second}*" for first in letters for second in letters][:count]
    setting = "allow = ['register-spill']\nreason = 'timing'"
    return "".join(f"[[kernel]]\nname = '{name}'\n{setting}\n" for name in names)


class Bench(NamedTuple):
    folder: Path
    runs: int

    def ours(self, command: str, *arguments: str | Path) -> Command:
        return [self.folder / "cubinspect", command, "--no-config", *arguments]

    def compare(self, *commands: Command, runs: int = 0) -> list[Cost]:
        """Medians. The commands take turns, after one round that fills the page cache."""
        rounds = [list(map(measure, commands)) for _ in range((runs or self.runs) + 1)][1:]
        return [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*rounds)]

    def against_peers(self, names: list[str]) -> list[tuple[float, ...]]:
        costs = ["cuobjdump", "floor", "`check`", "JSON"]
        header("Input", *costs, "`check` speed-up", "JSON speed-up", "`check` / floor", "Memory")
        speedups = []
        for name in names:
            path = library(name)
            peer, floor, check, saved = self.compare(
                [CUOBJDUMP, "-res-usage", path],
                [self.folder / "examples/floor", path],
                self.ours("check", path),
                self.ours("report", "--format=json", path),
            )
            pairs = (peer, check), (peer, saved), (check, floor)
            speedups.append(tuple(slow.seconds / fast.seconds for slow, fast in pairs))
            times = [f"{ratio:.2f}×" for ratio in speedups[-1]]
            row(name, peer, floor, check, saved, *times, f"{check.peak_mib / peer.peak_mib:.0%}")
        return speedups

    def libraries(self) -> None:
        install("cu13", "libs")
        means = map(statistics.geometric_mean, zip(*self.against_peers(MAIN_LIBRARIES)))
        row("geometric mean", "", "", "", "", *(f"{mean:.2f}×" for mean in means), "")

    def more(self) -> None:
        install("cu13", "libs", "torch")
        self.against_peers(["libtorch_cuda.so", "libnccl.so.2"])
        wheel, sparse = next(LAB.glob("wheels/torch-*.whl")), library(MAIN_LIBRARIES[0])
        cubin = ROOT / "fixtures/bin/zoo.cu13.sm_90.cubin"
        header("`check` of", "Cost", "Peer", "Its cost", "Share of the peer's time")

        def against(title: str, arguments: Command, name: str, command: Command, runs: int) -> None:
            cost, peer = self.compare(self.ours("check", *arguments), command, runs=runs)
            row(title, cost, name, peer, f"{cost.seconds / peer.seconds:.0%}")

        test_zip: Command = [sys.executable, "-m", "zipfile", "-t", wheel]
        check_all = self.ours("check", sparse)
        against("PyTorch's wheel", [wheel], "`python -m zipfile -t`", test_zip, self.runs)
        against("libcusparse, `--arch 90`", [sparse, "--arch=90"], "all", check_all, self.runs)
        against("one cubin", [cubin], "cuobjdump", [CUOBJDUMP, "-res-usage", cubin], 200)

    def code(self) -> None:
        """Instructions a second on one core. The peer is slow, so it reads every 150th cubin,
        and its start-up is taken off."""
        install("cu13", "torch")
        path = library("libtorch_cuda.so")
        ours = self.ours("report", "--code", "--arch=sm_90", "--jobs=1", "--format=json", path)

        def instructions(*arguments: str | Path) -> int:
            # Row by row: our own peak memory would count for every later command.
            command = self.ours("report", "--format=csv", *arguments)
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as report:
                return sum(int(row["instructions"]) for row in csv.DictReader(report.stdout or []))

        seconds = min(measure(ours).cpu_seconds for _ in range(self.runs))
        rate = instructions("--arch=sm_90", path) / seconds
        with tempfile.TemporaryDirectory() as folder:
            unpack: Command = [CUOBJDUMP, "-xelf", "sm_90.cubin", path]
            subprocess.run(unpack, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            cubins = sorted(Path(folder).iterdir(), key=os.path.getsize)[100::150]
            peer: Command = [CUOBJDUMP.with_name("nvdisasm"), "-c", "-lrm", "count"]
            start_up = measure([*peer, min(Path(folder).iterdir(), key=os.path.getsize)])
            costs = [measure([*peer, cubin]) for cubin in cubins]
            seconds = sum(cost.cpu_seconds - start_up.cpu_seconds for cost in costs)
            peer_rate = instructions(*cubins) / seconds
        header("`report --code`, instructions a second", "`nvdisasm -lrm count`", "Speed-up")
        row(f"{rate:,.0f}", f"{peer_rate:,.0f}", f"{rate / peer_rate:,.0f}×")

    def pipeline(self) -> None:
        """What each question about PyTorch costs, against a plain check."""
        install("torch")
        path = library("libtorch_cuda.so")
        trace = ROOT / "fixtures/profiles/train.trace.json.gz"
        rules = ["--arch=sm_90", "--warn=bank-conflict", "--warn=uncoalesced-access"]
        with tempfile.TemporaryDirectory() as scratch:
            # A copy that differs only in host code.
            copy = Path(shutil.copy(path, scratch))
            with copy.open("ab") as file:
                file.write(b"\x90" * 64)
            commands = {
                "`check`": self.ours("check", path),
                "`show --launched`": self.ours("show", path, "--profile", trace, "--launched"),
                "`check --baseline`": self.ours("check", copy, "--baseline", path),
                "`diff`": self.ours("diff", path, copy),
                "`check -f html`": self.ours("check", path, "--format=html"),
                "Both access rules on sm_90": self.ours("check", *rules, path),
            }
            costs = self.compare(*commands.values())
        header("Command", "Cost", "CPU time over a plain `check`")
        for name, cost in zip(commands, costs):
            row(name, cost, f"{cost.cpu_seconds / costs[0].cpu_seconds:.1f}×")

    def text(self) -> None:
        LAB.mkdir(parents=True, exist_ok=True)
        header("Input", "`check --jobs 1`", "MB/s", "`wc -w`", "Share of the peer's time")
        for title, path in [
            ("PTX", repeated("zoo.cu13.ptx", TEXT_BYTES)),
            ("log, 14,000 kernels over and over", repeated("zoo.cu13.sm_90.log", 1000)),
            ("log, each block a new kernel", repeated("zoo.cu13.sm_90.log", TEXT_BYTES)),
        ]:
            cost, peer = self.compare(self.ours("check", "--jobs=1", path), ["wc", "-w", path])
            rate = path.stat().st_size / cost.seconds / 1e6
            row(title, cost, f"{rate:.0f}", peer, f"{cost.seconds / peer.seconds:.0%}")

    def growth(self) -> None:
        install("libs", "torch")
        header("`check` of", "Small", "Large", "CPU time, large / small")

        def pair(title: str, small: Command, large: Command) -> None:
            costs = self.compare(small, large)
            row(title, *costs, f"{costs[1].cpu_seconds / costs[0].cpu_seconds:.1f}×")

        with tempfile.TemporaryDirectory() as scratch:

            def written(name: str, text: str) -> Path:
                Path(scratch, name).write_text(text)
                return Path(scratch, name)

            check: Command = [self.folder / "cubinspect", "check", library(MAIN_LIBRARIES[0])]
            configs = [written(f"{count}.toml", sections(count)) for count in (2, 200)]
            pair("libcusparse, 2 and 200 sections", *([*check, "--config", c] for c in configs))
            chains = [written(f"{count}.ptx", call_chain(count)) for count in (20_000, 200_000)]
            pair("20,000 and 200,000 kernels on a chain", *(self.ours("check", c) for c in chains))
        wheel = next(LAB.glob("wheels/torch-*.whl"))
        header("`check` of", "Cost", "CPU time")
        cost = measure(self.ours("check", wheel))
        row("PyTorch's wheel", cost, f"{cost.cpu_seconds:.3g} s")

    def gate(self) -> None:
        install("releases")
        old, new = sorted(LAB.glob("releases/cupy*.whl"))
        commands = self.ours("diff", old, new), self.ours("check", old), self.ours("check", new)
        diff, *reads = self.compare(*commands)
        reading = sum(cost.seconds for cost in reads)
        header("`diff` of two CuPy wheels", "`check` of each, together", "Ratio")
        row(diff, f"{reading:.3g} s", f"{diff.seconds / reading:.2f}×")

    def scaling(self) -> None:
        if "BENCH_LIBRARY" not in os.environ:
            install("torch")
        path = os.environ.get("BENCH_LIBRARY") or library("libtorch_cuda.so")
        counts = [jobs for jobs in (1, 2, 4, 8, 16) if jobs <= len(os.sched_getaffinity(0))]
        costs = self.compare(*(self.ours("check", f"--jobs={jobs}", path) for jobs in counts))
        header("Threads", f"`check` of {Path(path).name}", "Speed-up")
        for jobs, cost in zip(counts, costs):
            row(jobs, cost, f"{costs[0].seconds / cost.seconds:.1f}×")

    def python(self) -> None:
        """What an autotuner pays to ask about one configuration, in its process or in another."""
        import cubinspect

        cubin = ROOT / "fixtures/triton/matmul.cubin"
        image, command = cubin.read_bytes(), self.ours("report", "--format=json", cubin)

        def in_process() -> object:
            return cubinspect.inspect(image, no_config=True).kernels[0].registers

        def by_command() -> object:
            return json.loads(subprocess.check_output(command))["kernels"][0]["registers"]

        assert in_process() == by_command()
        calls = in_process, by_command
        rounds = [[timeit.timeit(f, number=20) / 20 for f in calls] for _ in range(10 * self.runs)]
        ours, peer = map(statistics.median, zip(*rounds))
        header("`inspect` of one kernel, from Python", "The command", "Share of the peer's time")
        row(f"{ours * 1e6:.0f} µs", f"{peer * 1e6:.0f} µs", f"{ours / peer:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["libraries"])
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each command")
    parser.add_argument("--prebuilt", type=Path, help="where cubinspect and examples/floor are")
    options = parser.parse_args()
    if unknown := set(options.parts) - {
        "libraries",
        "more",
        "code",
        "pipeline",
        "text",
        "growth",
        "gate",
        "scaling",
        "python",
    }:
        parser.error(f"no such part: {unknown.pop()}")
    if not options.prebuilt:
        for target in "--bin=cubinspect", "--example=floor":
            subprocess.run(["cargo", "build", "--profile=dist", target], cwd=ROOT, check=True)
    bench = Bench(options.prebuilt or ROOT / "target/dist", options.runs)
    for part in options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
