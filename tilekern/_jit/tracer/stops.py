"""The two ways in which a rule can end the block instead of modelling its step."""

import enum
from collections.abc import Callable


class Severity(enum.Enum):
    SILENT = 0  # It is ordinary Python, or an error that the real call is to raise.
    SHOWN = 1  # `explain` lists it.
    BREAK = 2  # `explain` lists it, and `strict` refuses it.


class Fallback(Exception):
    """The step runs as it is, as the external call that ends the block.

    Without a reason, one is made from the callee's name. `replacement` is called in the callee's place.
    """

    def __init__(
        self,
        reason: str = "",
        severity: Severity = Severity.BREAK,
        replacement: Callable[..., object] | None = None,
    ) -> None:
        self.reason, self.severity, self.replacement = reason, severity, replacement


class Cut(Exception):
    """The block ends before the step, which the next block then finds with all its values computed."""

    def __init__(self, reason: str, *, is_after_write: bool = False) -> None:
        self.reason, self.is_after_write = reason, is_after_write


def silently() -> Fallback:
    return Fallback(severity=Severity.SILENT)
