"""What the three functions return and raise."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native, records


class _Record(dict[str, Any]):
    """An object of the JSON. Its keys are attributes too; `global` is spelled `global_`."""

    __slots__ = ()

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key.removesuffix("_")]
        except KeyError:
            raise AttributeError(f"no key {key!r} among {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return list(self)


class _Result:
    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome

    def render(self, format: str | None = None) -> str:
        """What the command prints with this `--format`, by default that of the option `format`.

        HTML must be asked for with that option.
        """
        return self._outcome.render(format)

    @cached_property
    def _document(self) -> _Record:
        document: _Record = _DECODER.decode(self.render("json"))
        return document

    def __repr__(self) -> str:
        return self.render("text").rstrip()

    def __dir__(self) -> list[str]:
        return [*self._document, "render"]

    # Hidden from type checkers, so that they report a key that does not exist.
    if not TYPE_CHECKING:

        def __getattr__(self, key):
            # A notebook probes for `_repr_html_` and the like, which must not cost the JSON.
            if key.startswith("_"):
                raise AttributeError(key)
            return getattr(self._document, key)


_DECODER = json.JSONDecoder(object_hook=_Record)


class Report(_Result, records.Report):
    """The kernels of a source, and what the rules say of them. It prints as the command's text."""


class Diff(_Result, records.Comparison):
    """What changed between two sources. It prints as the command's text."""

    complete: bool
    notes: list[str]


class _Failure(Exception):
    result: Report | Diff | None
    """What was found all the same. It is None if nothing was read, and after pickling."""

    def __init__(self, message: str, result: Report | Diff | None = None) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[type["_Failure"], tuple[Any, ...]]:
        return type(self), self.args


class CheckFailed(_Failure, AssertionError):
    """There are findings at error level. The message is the command's output."""

    __module__ = "cubinspect"


class Incomplete(_Failure):
    """What was asked cannot be answered. The message has the cause and the fix."""

    __module__ = "cubinspect"


class Note(UserWarning):
    """What the command prints as a note: worth knowing, and no failure."""

    __module__ = "cubinspect"
