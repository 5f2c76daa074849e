"""Device code in memory."""

from typing import NamedTuple


class Image(NamedTuple):
    """A file's contents, with what the framework that compiled it knows."""

    name: str
    data: bytes
    kernel: str | None = None
    """The symbol of the one kernel that is meant, where the image has others."""
    block: tuple[int, int, int] | None = None
    dynamic_shared_bytes: int | None = None
