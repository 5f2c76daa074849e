from collections.abc import Sequence
from typing import final

from ._image import Image

__all__ = ["VERSION", "Outcome", "check", "diff", "report"]

VERSION: str

@final
class Outcome:
    @property
    def fails(self) -> bool: ...
    @property
    def failures(self) -> list[str]: ...
    @property
    def notes(self) -> list[str]: ...
    def render(self, format: str | None) -> str: ...

def report(sources: Sequence[Image | str], flags: Sequence[str]) -> Outcome: ...
def check(sources: Sequence[Image | str], flags: Sequence[str]) -> Outcome: ...
def diff(
    old: Sequence[Image | str], new: Sequence[Image | str], flags: Sequence[str]
) -> Outcome: ...
