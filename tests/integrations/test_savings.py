"""Makes each kind of cut that `size` names, and compares the bytes saved with its estimate."""

import re
from pathlib import Path

import pytest
from test_advice import NVCC, SOURCES, ask, run

TABLE, SEPARATE = SOURCES / "table.cu", SOURCES / "separate.cu"
SM_80, SM_86 = (f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (80, 86))


def nvcc(output: Path, *options: str | Path) -> Path:
    run(NVCC, "-w", *options, "-o", output, cwd=output.parent)
    return output


def compare(before: Path, after: Path, *kinds: str) -> None:
    savings = [each for each in ask("size", before)["savings"] if each["kind"] in kinds]
    assert len(savings) == len(kinds)
    saved = ask("size", before)["stored_bytes"] - ask("size", after)["stored_bytes"]
    estimate = sum(each["stored_bytes"] for each in savings)
    assert estimate == pytest.approx(saved, rel=0.35)


def test_options_that_shrink_one_fatbin(tmp_path):
    def fatbin(name: str, *options: str) -> Path:
        return nvcc(tmp_path / name, "-fatbin", TABLE, SM_80, *options)

    plain = fatbin("plain", "--no-compress")
    compare(fatbin("both", "--no-compress", SM_86), plain, "architecture")
    compare(fatbin("lines", "--no-compress", "-lineinfo"), plain, "debug-sections")


def test_compression(tmp_path):
    options = ["-fatbin", SOURCES / "everyday.cu", SM_80]
    packed = nvcc(tmp_path / "packed", *options, "-Xfatbin=-compress-all")
    compare(nvcc(tmp_path / "plain", *options, "--no-compress"), packed, "uncompressed")


def test_one_copy_of_a_table_and_its_kernel(tmp_path):
    options = ["-fatbin", "--no-compress", TABLE, SM_80]
    copies = [nvcc(tmp_path / name, *options, f"-DENTRY={name}") for name in ("first", "second")]
    both = tmp_path / "both"
    both.write_bytes(b"".join(copy.read_bytes() for copy in copies))
    compare(both, copies[0], "duplicate-data", "duplicate-kernels")


def test_the_unlinked_copies_of_relocatable_code(tmp_path):
    options = [SM_80, "-Xcompiler=-fPIC"]
    caller = nvcc(tmp_path / "caller.o", *options, "-dc", SEPARATE)
    callee = nvcc(tmp_path / "callee.o", *options, "-dc", "-DCALLEE", SEPARATE)
    linked = nvcc(tmp_path / "linked.o", *options, "-dlink", caller, callee)
    objects = [caller, callee, linked]
    before, after = tmp_path / "before.so", tmp_path / "after.so"
    run("g++", "-shared", *objects, "-o", before)
    [objcopy] = re.findall(r"`(objcopy [^`]*)`", run("cubinspect", "size", before))
    for each in (caller, callee):
        run(*objcopy.split(), each)
    run("g++", "-shared", *objects, "-o", after)
    compare(before, after, "link-inputs")
