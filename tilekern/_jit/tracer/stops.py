"""The two ways in which a rule can end the block instead of modelling its step."""

import enum
from collections.abc import Callable


class Severity(enum.Enum):
    SILENT = 0  # It is ordinary Python, or an error that the real call is to raise.
    SHOWN = 1  # `explain` lists it.
    BREAK = 2  # `explain` lists it, and `strict` refuses it.


class Fallback(Exception):
    """The step runs as it is, as the external call that ends the block.

    A rule gives as the reason the argument or form that it does not take. `dispatch` keeps that as
    `form`, and puts the callee's name before it. `replacement` is called in the callee's place.
    """

    def __init__(
        self,
        reason: str = "",
        severity: Severity = Severity.BREAK,
        replacement: Callable[..., object] | None = None,
        ends_stage: bool = False,
    ) -> None:
        self.reason, self.severity, self.replacement = reason, severity, replacement
        self.form = f"{reason}, which runs alone" if replacement else reason
        # A function of the library's can go on after it.
        self.ends_stage = ends_stage or replacement is not None
        self.caller: object = None  # The frame whose call the reason names.


class Mismatch(TypeError):
    """A rule does not know a call's arguments. The message says which."""


class Cut(Exception):
    """The block ends before the step, which the next block then finds with all its values computed."""

    def __init__(self, reason: str, *, is_after_write: bool = False) -> None:
        self.reason, self.is_after_write = reason, is_after_write


def runs_alone(name: str, function: Callable[..., object]) -> Fallback:
    """Return the stop for a step that this function does between two groups. That is no break."""
    return Fallback(name, replacement=function)


def silently() -> Fallback:
    return Fallback(severity=Severity.SILENT)


def no_rule() -> Fallback:
    """No form of the call is traced, so the callee's name is the whole reason."""
    return Fallback("")
