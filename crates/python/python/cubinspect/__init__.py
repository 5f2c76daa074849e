"""Exact resources, occupancy and hardware limits of CUDA kernels, with no GPU or toolkit.

A source is a path, bytes, a compiled kernel of Triton, CuPy or Numba-CUDA, or a list of them.
Options are the flags of the command: `max_spills=0` is `--max-spills 0`.
"""

import warnings
from collections.abc import Callable
from typing import TypeVar

from . import _native, records
from ._options import Option, flags
from ._results import CheckFailed, Diff, Incomplete, Note, Report
from ._sources import inputs

__all__ = [
    "CheckFailed",
    "Diff",
    "Incomplete",
    "Note",
    "Report",
    "check",
    "diff",
    "inspect",
    "records",
]
__version__ = _native.VERSION

_Result = TypeVar("_Result", Report, Diff)


def inspect(source: object, **options: Option) -> Report:
    """Tells what each kernel uses, as `cubinspect report` does.

    Raises `Incomplete` where the command exits with 2.
    """
    __tracebackhide__ = True
    return _conclude(Report, _native.report, inputs(source), flags(options))


def check(source: object, **options: Option) -> Report:
    """Judges each kernel by hardware limits, budgets and the baseline, as `cubinspect check` does.

    Raises `CheckFailed` where the command exits with 1, and `Incomplete` where it exits with 2.
    """
    __tracebackhide__ = True
    return _conclude(Report, _native.check, inputs(source), flags(options))


def diff(old: object, new: object, **options: Option) -> Diff:
    """Tells what changed between two sources, as `cubinspect diff` does.

    With `deny="regression"` or `deny="code-change"`, it raises as `check` does.
    """
    __tracebackhide__ = True
    return _conclude(Diff, _native.diff, inputs(old), inputs(new), flags(options))


def _conclude(
    kind: type[_Result], question: Callable[..., _native.Outcome], *arguments: object
) -> _Result:
    __tracebackhide__ = True
    try:
        outcome = question(*arguments)
    except ValueError as refusal:
        raise Incomplete(str(refusal)) from None
    result = kind(outcome)
    for note in outcome.notes:
        warnings.warn(note, Note, stacklevel=3)
    if outcome.failures:
        findings = f"\n{result}" if outcome.fails else ""
        raise Incomplete("\n".join(outcome.failures) + findings, result)
    if outcome.fails:
        raise CheckFailed(str(result), result)
    return result
