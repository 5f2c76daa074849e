"""The installed wheel: the module against the command beside it, and against ptxas."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cubinspect

ROOT = Path(__file__).parents[2]
ZOO = ROOT / "fixtures/bin/zoo.cu13.sm_90.cubin"
COMMAND = Path(sysconfig.get_path("scripts"), "cubinspect")


def command(*arguments: str | Path) -> str:
    # Without the width of pytest's terminal.
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, env={}).stdout


def python(program: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    line = [sys.executable, "-c", f"import cubinspect, os, sys\n{program}", *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=60)


def test_the_command_is_a_native_executable() -> None:
    assert not COMMAND.read_bytes().startswith(b"#!")
    assert command("--version").split() == ["cubinspect", cubinspect.__version__]


def test_registers_are_what_ptxas_printed() -> None:
    log = ZOO.with_suffix(".log").read_text()
    printed = re.findall(r"Compiling entry function '(\w+)'.*?Used (\d+) reg", log, re.DOTALL)
    for source in ZOO, str(ZOO), ZOO.read_bytes(), [bytearray(ZOO.read_bytes())]:
        kernels = cubinspect.inspect(source).kernels
        assert {(k.name, str(k.registers)) for k in kernels} == set(printed)


def test_options_are_the_commands_flags_and_results_its_output() -> None:
    report = cubinspect.inspect(
        ZOO,
        kernel=["tiled", "plain"],
        block_size=(16, 16),
        label={"commit": 7},
        code=True,
        top=None,
    )
    flags = ["-k", "tiled", "-k", "plain", "--block-size", "16x16", "--label", "commit=7", "--code"]
    assert f"{report}\n" == f"{report!r}\n" == command("report", ZOO, *flags)
    for form in "json", "markdown", "csv":
        assert report.render(form) == command("report", ZOO, *flags, "-f", form)
    assert json.loads(json.dumps(report.kernels)) == json.loads(report.render("json"))["kernels"]
    assert cubinspect.inspect(ZOO, format="html").render().startswith("<!")


def test_a_failed_check_reads_as_the_command_does() -> None:
    with pytest.raises(AssertionError) as failure:
        cubinspect.check(ZOO, max_spills=0)
    assert isinstance(failure.value, cubinspect.CheckFailed)
    assert f"{failure.value}\n" == command("check", ZOO, "--max-spills=0")
    assert str(pickle.loads(pickle.dumps(failure.value))) == str(failure.value)
    assert cubinspect.check(ZOO, kernel="plain", max_spills=0).summary.errors == 0


def test_pytest_shows_the_findings_and_none_of_our_frames(tmp_path: Path) -> None:
    test = tmp_path / "test_it.py"
    test.write_text(f"import cubinspect\ndef test(): cubinspect.check(r'{ZOO}', max_spills=0)")
    shown = python("import pytest; pytest.main(['-q', sys.argv[1]])", test).stdout
    assert re.search(r"^E +hungry \(sm_90\): has 1,040 bytes of spill", shown, re.MULTILINE)
    assert "_conclude" not in shown


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (ZOO, {"max_spils": 0}, "similar argument exists: '--max-spills'"),
        (ZOO, {"gpu": "h1000"}, "h1000"),
        (ZOO, {"kernel": "nowhere"}, "nowhere"),
        (ZOO, {"kernel": "dynamic_shared", "max_shared": "1KiB"}, "--dynamic-shared"),
        (ZOO.read_bytes()[:999], {}, "<bytes>"),
        (ROOT / "nowhere.cubin", {}, "nowhere.cubin"),
        ([], {}, "empty"),
    ],
    ids=range(7),
)
def test_what_would_be_exit_2_is_incomplete(
    source: object, options: dict[str, str], cause: str
) -> None:
    with pytest.raises(cubinspect.Incomplete, match=cause):
        cubinspect.check(source, **options)


def test_incomplete_wins_over_findings_and_keeps_them() -> None:
    with pytest.raises(cubinspect.Incomplete, match="(?s)nowhere.*hungry") as failure:
        cubinspect.check([ZOO, "nowhere"], max_spills=0)
    assert failure.value.result is not None and not failure.value.result.complete


def test_a_note_is_a_warning() -> None:
    with pytest.warns(cubinspect.Note, match="could not check 1 kernel"):
        cubinspect.check(ZOO, kernel="dynamic_shared", target="h100")


def test_an_unknown_object_is_refused_by_name() -> None:
    with pytest.raises(TypeError, match="cannot read a builtins.dict"):
        cubinspect.inspect([ZOO, {}])


def test_diff_and_baselines_gate(tmp_path: Path) -> None:
    old, new = (ROOT / f"fixtures/pitfalls/{name}.fatbin" for name in ("sound", "broken"))
    assert f"{cubinspect.diff(old, new)}\n" == command("diff", old, new)
    assert cubinspect.diff(old.read_bytes(), [new.read_bytes()]).summary.worse > 0
    with pytest.raises(cubinspect.CheckFailed, match="Worse"):
        cubinspect.diff(old, new, deny="regression")
    baseline = tmp_path / "baseline"
    cubinspect.check(old, baseline=baseline, update_baseline=True)
    cubinspect.check(old, baseline=baseline)
    with pytest.raises(cubinspect.CheckFailed, match="regression"):
        cubinspect.check(new, baseline=baseline)


def test_it_imports_no_framework_and_works_after_a_fork() -> None:
    program = """
sources = sys.argv[1], os.path.dirname(sys.argv[1])
count = lambda: [len(cubinspect.inspect(each, arch=90).kernels) for each in sources]
before = count()
assert not {"triton", "cupy", "numba", "subprocess"} & set(sys.modules)
if os.fork() == 0:
    os._exit(count() != before)
assert os.wait()[1] == 0
"""
    done = python(program, ZOO)
    assert done.returncode == 0, done.stderr


def test_threads_ask_at_once() -> None:
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda path: str(cubinspect.inspect(path)), [ZOO] * 8))) == 1


def test_python_runs_meanwhile_and_ctrl_c_stops_it(tmp_path: Path) -> None:
    pipe = tmp_path / "endless"
    os.mkfifo(pipe)
    stopped = threading.Event()

    def interrupt() -> None:
        # This opens once the library has, and so runs only if that released the GIL.
        with pipe.open("wb"):
            os.kill(os.getpid(), signal.SIGINT)
            stopped.wait(30)

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        cubinspect.inspect(pipe)
    assert thread.is_alive()
    stopped.set()


def test_the_types_are_those_of_the_schema() -> None:
    tool = [sys.executable, str(ROOT / "tools/python_records.py")]
    written = subprocess.check_output(tool, input=command("schema"), text=True)
    assert written == Path(cubinspect.records.__file__).read_text(), f"run {tool[1]}"
