"""Builds the wheel: maturin's module, and beside it the native command.

maturin builds either a module or a command. So this builds the command first, and leaves it where
maturin looks for scripts. Run as a program, with maturin's options, it does only that.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

DATA = Path("cubinspect._native.data")


def stage_command(maturin_arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", default="dist")
    parser.add_argument("--target")
    parser.add_argument("--target-dir")
    parser.add_argument("-j", "--jobs")
    options = vars(parser.parse_known_args(maturin_arguments)[0])
    cargo = [os.environ.get("CARGO", "cargo"), "build", "--locked", "--bin=cubinspect"]
    cargo += [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    # With the module's package selected too, every crate has the features of maturin's build.
    cargo += ["-pcubinspect", "-pcubinspect-python", "--features=cubinspect-python/module"]
    cargo += ["--message-format=json-render-diagnostics"]
    output = subprocess.run(cargo, check=True, stdout=subprocess.PIPE).stdout
    messages = map(json.loads, output.splitlines())
    (command,) = (message["executable"] for message in messages if message.get("executable"))
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    shutil.copy(command, DATA / "scripts")


def __getattr__(hook: str) -> Callable[..., Any]:
    """The hooks of PEP 517 and PEP 660 are maturin's."""
    import maturin

    os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
    build: Callable[..., Any] = getattr(maturin, hook)
    if hook not in ("build_wheel", "build_editable"):
        return build

    def build_with_command(
        wheel_directory: str,
        config_settings: Mapping[str, Any] | None = None,
        metadata_directory: str | None = None,
    ) -> Any:
        try:
            stage_command(maturin.get_maturin_pep517_args(config_settings))
            return build(wheel_directory, config_settings, metadata_directory)
        finally:
            shutil.rmtree(DATA, ignore_errors=True)

    return build_with_command


if __name__ == "__main__":
    stage_command(sys.argv[1:])
