"""The guard on an array whose dtype, shape and strides are all constants."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._language.records import pack
from ..._runtime import platform
from ..._runtime.compiled import matching
from ..._runtime.compiled.records import routine
from ..._runtime.registry import address_of
from ..._schedule.groups.indices import Shape
from ..._schedule.groups.nodes import DType


class _Test(platform.CallableBase):
    kept_alive: object


_CompiledTest = platform.directly_callable(_Test, b"tilekern.LayoutTest")

_check_layouts = functools.cache(platform.check_layouts)


@dataclass(frozen=True, slots=True)
class ExactLayout:
    dtype: DType  # It is compared by identity.
    shape: Shape
    strides: Shape

    def __repr__(self) -> str:
        return f"{self.dtype}{self.shape} with the strides {self.strides}"

    def is_that_of(self, array: Any) -> bool:
        is_alike = array.shape == self.shape and array.strides == self.strides
        return bool(is_alike and array.dtype is self.dtype)

    def compiled_test(self) -> Callable[[Any], bool]:
        """Return a function like `is_that_of`, which takes a quarter of its time but needs the runtime."""
        _check_layouts()
        shape, strides = [*self.shape], [*self.strides]
        expected = pack(matching.Expected(id(False), id(True), id(self.dtype), shape, strides), int)
        test = _CompiledTest()
        test.kept_alive = expected, self.dtype
        platform.set_code(test, address_of(routine(matching.has_layout)), expected)
        return test  # type: ignore[no-any-return]
