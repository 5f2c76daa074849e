"""The Action's script, the CMake function and other programs' readers, with cubinspect on PATH.

The CMake tests need `cmake`, and `nvcc` on PATH or in $CUDACXX.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "fixtures/cases"


def run(folder, *command, **variables):
    env = os.environ | variables
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def action(folder, **inputs):
    variables = {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
    runner = {"RUNNER_TEMP": str(folder), "GITHUB_STEP_SUMMARY": str(folder / "summary")}
    return run(folder, "bash", ROOT / "integrations/github-check.sh", **variables, **runner)


def test_the_action_passes_then_fails_on_a_regression(tmp_path):
    shutil.copy(CASES / "gate.base.fatbin", tmp_path / "my kernels.fatbin")
    run(tmp_path, "cubinspect", "check", ".", "--baseline=base", "--update-baseline")
    assert action(tmp_path, path="*.fatbin\n", baseline="base").returncode == 0

    shutil.copy(CASES / "gate.spills-grow.fatbin", tmp_path / "my kernels.fatbin")
    failed = action(tmp_path, path="my kernels.fatbin", baseline="base", sarif_file="out.sarif")
    assert failed.returncode == 1
    assert "::error file=my kernels.fatbin,title=regression::" in failed.stdout
    assert "spills grew" in (tmp_path / "summary").read_text()
    assert "spills grew" in (tmp_path / "out.sarif").read_text()


def test_the_action_saves_a_report_that_gates_a_later_run(tmp_path):
    shutil.copy(CASES / "gate.base.fatbin", tmp_path / "k.fatbin")
    assert action(tmp_path, path="k.fatbin", report_file="base.json").returncode == 0
    assert json.loads((tmp_path / "base.json").read_text())["kernels"][0]["opcode_summary"]
    shutil.copy(CASES / "gate.spills-grow.fatbin", tmp_path / "k.fatbin")
    assert action(tmp_path, path="k.fatbin", baseline="base.json").returncode == 1


def test_the_action_refuses_a_double_star_within_a_name(tmp_path):
    shutil.copy(CASES / "gate.base.fatbin", tmp_path / "k.fatbin")
    assert action(tmp_path, path="k**.fatbin").returncode == 2


def test_the_action_passes_options_unexpanded(tmp_path):
    options = "--kernel *\n--max-registers 8"
    assert action(tmp_path, path=str(CASES / "gate.base.fatbin"), args=options).returncode == 1


@pytest.mark.parametrize("path", ["", "*.so", f"{CASES}/hollow.fatbin\n*.so"])
def test_the_action_fails_on_a_path_that_matches_nothing(tmp_path, path):
    assert action(tmp_path, path=path).returncode == 2


@pytest.mark.parametrize(
    "path", ["build/**/*.fatbin", "**/*.fatbin", "build/**", "**", "build/**.fatbin", "**.fatbin"]
)
def test_the_actions_wildcards_reach_any_depth(tmp_path, path):
    for name in ["build/a/top.fatbin", "build/a/.libs/deep down/low.fatbin"]:
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(CASES / "gate.base.fatbin", tmp_path / name)
    (tmp_path / "build/stamp").touch()
    outcome = action(tmp_path, path=path, args="--max-registers 8 --all")
    assert outcome.returncode == 1, outcome.stderr
    assert "low.fatbin" in outcome.stdout
    assert "top.fatbin" in outcome.stdout


def test_the_action_keys_its_cache_when_it_lies_in_a_subfolder(tmp_path):
    run(tmp_path, "git", "init")
    home = tmp_path / "third_party/cubinspect"
    (home / "crates").mkdir(parents=True)
    (home / "Cargo.toml").touch()
    lines = (ROOT / "action.yml").read_text().splitlines()
    script = next(line for line in lines if "sources=" in line) + "; echo $sources"
    keys = set()
    for source in ["old", "new"]:
        (home / "crates/lib.rs").write_text(source)
        done = run(tmp_path, "bash", "-eo", "pipefail", "-c", script, GITHUB_ACTION_PATH=str(home))
        assert done.returncode == 0, done.stderr
        keys.add(done.stdout)
    assert len(keys) == 2


def test_cmake_checks_an_alias_and_an_imported_target(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(zoo NONE)
        include({ROOT}/integrations/Cubinspect.cmake)
        add_library(vendor::zoo STATIC IMPORTED)
        set_target_properties(vendor::zoo PROPERTIES IMPORTED_LOCATION {ROOT}/fixtures/bin/libzoo.a)
        add_library(our::zoo ALIAS vendor::zoo)
        cubinspect_check(our::zoo ARGS --max-registers 8)
    """)
    configured = run(tmp_path, "cmake", "-B", "build")
    assert configured.returncode == 0, configured.stderr
    built = run(tmp_path, "cmake", "--build", "build", "--target", "vendor_zoo_cubinspect")
    assert built.returncode != 0
    assert "error[budget]" in built.stdout


@pytest.mark.parametrize("kind", ["STATIC", "OBJECT"])
def test_cmake_gates_a_target(tmp_path, kind):
    shutil.copy(ROOT / "fixtures/src/gate.cu", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        set(CMAKE_CUDA_ARCHITECTURES 90)
        project(gate CUDA)
        include({ROOT}/integrations/Cubinspect.cmake)
        add_library(gate {kind} gate.cu)
        target_compile_definitions(gate PRIVATE ${{CHANGE}})
        add_library(our::gate ALIAS gate)
        cubinspect_check(our::gate BASELINE gate.baseline ARGS --target h100)
    """)

    def build(change, *options):
        configured = run(tmp_path, "cmake", "-B", "build", f"-DCHANGE={change}")
        assert configured.returncode == 0, configured.stderr
        return run(tmp_path, "cmake", "--build", "build", *options)

    assert "there is no baseline" in build("").stderr
    assert build("", "--target", "gate_cubinspect_update").returncode == 0
    assert build("").returncode == 0
    # The second build compiles nothing, and must fail all the same.
    for _ in range(2):
        worse = build("VALUES=44")
        assert worse.returncode != 0
        assert "regression" in worse.stdout


def test_prometheus_reads_the_metrics(tmp_path):
    options = ["--format=openmetrics", "--per-kernel", '--label=branch=a"b\\c']
    text = run(tmp_path, "cubinspect", "report", ROOT / "fixtures/bin/zoo.o", *options).stdout
    families = {family.name: family.samples for family in text_string_to_metric_families(text)}
    most = families["cubinspect_max_registers"][0]
    assert most.labels == {"arch": "sm_86", "branch": 'a"b\\c'}
    kernels = sum(sample.value for sample in families["cubinspect_kernels"])
    assert len(families["cubinspect_kernel_registers"]) == kernels


def tuned(folder, kernel, *options):
    ptxas = Path(os.environ.get("CUDACXX") or shutil.which("nvcc")).with_name("ptxas")
    command = ["cubinspect", "tune", ROOT / "fixtures/advice/before.fatbin", f"--ptxas={ptxas}"]
    outcome = run(folder, *command, "-k", kernel, "--format=json", *options, TMPDIR=str(folder))
    assert outcome.returncode == 0, outcome.stderr
    assert not list(folder.iterdir())
    return json.loads(outcome.stdout)["kernels"][0]


@pytest.mark.parametrize(
    ("kernel", "threads", "current", "fastest"), [("attn", 128, 4, 3), ("gemm", 256, 2, 2)]
)
def test_tune_recommends_what_an_h100_ran_fastest(tmp_path, kernel, threads, current, fastest):
    variants = tuned(tmp_path, kernel, f"--block-size={threads}")["variants"]
    assert [each["blocks_per_sm"] for each in variants if each["current"]] == [current]
    assert [each["blocks_per_sm"] for each in variants if each["recommended"]] == [fastest]


def test_the_line_that_tune_prints_compiles_to_its_figures(tmp_path):
    tuning = tuned(tmp_path, "attn")
    [best] = [each for each in tuning["variants"] if each["recommended"]]
    bounds = tuning["paste"].replace(",", "\\,")
    options = ["-arch=sm_90", "-cubin", "-Xptxas=-v", f"-DATTN_BOUNDS={bounds}"]
    nvcc = os.environ.get("CUDACXX", "nvcc")
    log = run(tmp_path, nvcc, *options, ROOT / "fixtures/src/everyday.cu").stderr
    told = log.split("Function properties for _Z4attn")[1].split("Compiling")[0]
    assert f"Used {best['registers']} registers" in told
    assert " 0 bytes spill stores" in told
