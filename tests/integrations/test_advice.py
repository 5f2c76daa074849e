"""Follows every piece of advice and every line to paste with the real compiler and linker.

It needs cubinspect on PATH, and `nvcc` on PATH or in $CUDACXX.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "fixtures/src"
NVCC = Path(os.environ.get("CUDACXX") or shutil.which("nvcc") or "nvcc")
PTXAS = f"--ptxas={NVCC.with_name('ptxas')}"
ARCH_90A = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
# The macro FIX makes these changes in the sources. The others name no one edit.
FOLLOWED_BY_FIX = {"fp64", "division", "parameter-copy"}
REWRITES = {"local-array", "coalescing", "bank-conflict", "finding"}


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def ask(*arguments: str | Path) -> Any:
    return json.loads(run("cubinspect", *arguments, "--format=json"))


def by_name(kernels: list[Any]) -> dict[str, Any]:
    return {kernel["display_name"].split("<")[0]: kernel for kernel in kernels}


def build(folder: Path, source: str, *options: str, kind: str = "fatbin") -> Path:
    (folder / "k.cu").write_text(source)
    run(NVCC, f"-{kind}", "-w", *options, "k.cu", "-o", f"k.{kind}", cwd=folder)
    return folder / f"k.{kind}"


def with_caps(source: str, pastes: dict[str, str]) -> str:
    for kernel, paste in pastes.items():
        declaration = rf"(__global__ void) (?:\w*BOUNDS |__launch_bounds__\([^)]*\) )?({kernel}\()"
        source, count = re.subn(declaration, rf"\1 {paste} \2", source)
        assert count == 1, kernel
    return source


@pytest.mark.parametrize(
    ("fixture", "source", "arch", "block"),
    [("before", "everyday", "sm_90", "32x4"), ("remedies", "remedies", "sm_90a", "128x1")],
)
def test_every_item_of_show_builds_and_removes_its_cause(tmp_path, fixture, source, arch, block):
    def advice(path: Path) -> list[tuple[str, Any]]:
        kernels = by_name(ask("show", path, "--kernel=*", f"--block-size={block}")["kernels"])
        return [(name, item) for name, kernel in kernels.items() for item in kernel["advice"]]

    items = advice(ROOT / f"fixtures/advice/{fixture}.fatbin")
    pastes = {name: item["paste"] for name, item in items if item["paste"]}
    paddings = {name: item["padding_bytes"] for name, item in items if item["padding_bytes"]}
    fixed = {(name, item["kind"]) for name, item in items if item["kind"] in FOLLOWED_BY_FIX}
    assert pastes and paddings and fixed
    for name, item in items:
        is_followed = item["paste"] or item["block_size"] or item["kind"] in FOLLOWED_BY_FIX
        assert is_followed or item["kind"] in REWRITES, (name, item)

    text = with_caps((SOURCES / f"{source}.cu").read_text(), pastes)
    padded = {"everyday": "stencil", "remedies": "turn"}[source]
    pad = f"-DPAD={paddings[padded] // 4}"
    after = advice(build(tmp_path, text, f"-arch={arch}", "-DFIX", pad, kind="cubin"))
    left = {(name, item["kind"]) for name, item in after}
    assert not left & {(padded, "bank-conflict"), *((name, "spills") for name in pastes)}
    # 32-bit division is still a division.
    assert {kind for _, kind in left & fixed} <= {"division"}


def test_new_setmaxnreg_caps_build_without_spills(tmp_path):
    item = ask("show", ROOT / "fixtures/advice/specialised.fatbin")["kernels"][0]["advice"][0]
    source = (SOURCES / "specialised.cu").read_text()
    for old, new in re.findall(r"from (\d+) to (\d+)", item["text"]):
        source = source.replace(f"u32 {old};", f"u32 {new};")
    [kernel] = ask("report", build(tmp_path, source, "-arch=sm_90a", kind="cubin"))["kernels"]
    assert kernel["spill_store_bytes"] == 0


def test_the_lines_of_tune_build_to_the_values_that_it_promised(tmp_path):
    source = (SOURCES / "remedies.cu").read_text()
    fatbin = build(tmp_path, source, ARCH_90A)
    tunings = by_name(ask("tune", fatbin, "--kernel=mix", "--kernel=warpgroup", PTXAS)["kernels"])
    # The lowest cap that it lists is the nearest to one that ptxas refuses.
    chosen = {name: tuning["variants"][-1] for name, tuning in tunings.items()}
    [chosen["mix"]] = [each for each in tunings["mix"]["variants"] if each["recommended"]]
    assert re.fullmatch(r"__launch_bounds__\(256, \d, 2\)", tunings["mix"]["paste"])
    pastes = {name: variant["setting"] for name, variant in chosen.items()}
    cubin = build(tmp_path, with_caps(source, pastes), "-arch=sm_90a", kind="cubin")
    kernels = by_name(ask("report", cubin)["kernels"])
    for name, variant in chosen.items():
        for key in ("registers", "spill_store_bytes"):
            assert kernels[name][key] == variant[key], name


def test_tune_repeats_a_fatbins_options_and_says_when_it_cannot(tmp_path):
    source = with_caps((SOURCES / "remedies.cu").read_text(), {"mix": ""})
    fatbin = build(tmp_path, source, ARCH_90A, "-maxrregcount=40", "-Xptxas=-O1")
    [tuning] = ask("tune", fatbin, "--kernel=mix", PTXAS)["kernels"]
    assert tuning["mismatch"] is None and "--maxrregcount=40" in tuning["ptxas_options"]

    build(tmp_path, source, "-arch=sm_90a", kind="ptx")
    run(NVCC.with_name("ptxas"), "-arch=sm_90a", "-maxrregcount=40", "k.ptx", cwd=tmp_path)
    cubin = (tmp_path / "elf.o").read_bytes().replace(b"-maxrregcount 40", b" " * 16)
    (tmp_path / "k.cubin").write_bytes(cubin)
    [tuning] = ask("tune", tmp_path / "k.ptx", tmp_path / "k.cubin", "-kmix", PTXAS)["kernels"]
    assert "has 40 registers" in tuning["mismatch"] and tuning["paste"] is None


def test_every_cap_that_tune_lists_for_relocatable_code_links(tmp_path):
    source = (SOURCES / "separate.cu").read_text()
    options = ["-arch=sm_90", "-Xcompiler=-fPIC"]
    callee = build(tmp_path, source, *options, "-DCALLEE", kind="dc").rename(tmp_path / "far.o")
    caller = build(tmp_path, source, *options, kind="dc").rename(tmp_path / "caller.o")
    run(NVCC, *options, "-shared", "-cudart=none", caller, callee, "-o", tmp_path / "lib.so")
    lowest = set()
    for inputs in ([caller, callee], [tmp_path / "lib.so"]):
        [tuning] = ask("tune", *inputs, PTXAS)["kernels"]
        assert tuning["mismatch"] is None
        lowest.add(tuning["variants"][-1]["setting"])
    [setting] = lowest
    capped = build(tmp_path, with_caps(source, {"caller": setting}), *options, kind="dc")
    run(NVCC, *options, "-dlink", capped.rename(caller), callee, "-o", tmp_path / "linked.o")

    [alone] = ask("tune", build(tmp_path, source, *options, "-rdc=true", kind="ptx"), PTXAS)[
        "kernels"
    ]
    assert alone["paste"] is None and "does not define far" in " ".join(alone["notes"])


def test_the_lines_of_launch_compile(tmp_path):
    host = ""
    for kernel, arguments, options in [
        ("exchange", "nullptr", ["--dynamic-shared=100KiB"]),
        ("exchange", "nullptr", ["--problem=4096x64"]),
        ("scaled", "nullptr, 1", []),
    ]:
        fatbin = ROOT / "fixtures/advice/remedies.fatbin"
        command = ["launch", fatbin, f"--kernel={kernel}", "--gpu=h100", "--block-size=256"]
        lines = run("cubinspect", *command, *options, "--format=markdown").split("```")[1]
        host += "{" + lines.removeprefix("cuda").replace("/* arguments */", arguments) + "}\n"
    source = (SOURCES / "remedies.cu").read_text() + f"void start(int n) {{\n{host}}}\n"
    build(tmp_path, source, ARCH_90A, kind="c")


def test_the_gencode_for_a_missing_target_keeps_its_suffix(tmp_path):
    source = """__global__ void decode(unsigned* p) {
        asm("{ .reg .b8 b; cvt.u8.u32 b, %0; cvt.rn.f16x2.e2m1x2 %0, b; }" : "+r"(*p)); }"""
    cubin = build(tmp_path, source, "-arch=sm_120a", kind="cubin")
    done = subprocess.run(["cubinspect", "check", cubin, "--target=gb10"], capture_output=True)
    [option] = re.findall(r"-gencode arch=\w+,code=\w+", done.stdout.decode())
    run("cubinspect", "check", build(tmp_path, source, *option.split()), "--target=gb10")
