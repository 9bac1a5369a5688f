"""Grids and frequencies. They take only numbers, so NumPy makes them before the block's groups."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from ..tracer.effects import models
from ..tracer.pure import computed
from ..tracer.trace import Trace
from ..tracer.values import Value


def _from_numbers(
    function: Callable[..., object], t: Trace, /, *args: Value, **named: Value
) -> Value:
    t.require_quiet_floats()
    t.recorder.may_warn = True
    return computed(t, function, args, named)


for _function in np.fft.fftfreq, np.fft.rfftfreq:
    models(_function)(functools.partial(_from_numbers, _function))


def mgrid(index: slice) -> object:
    return np.mgrid[index]


def ogrid(index: slice) -> object:
    return np.ogrid[index]


_GRIDS: dict[type, Callable[..., object]] = {type(np.mgrid): mgrid, type(np.ogrid): ogrid}


@models(operator.getitem, is_first=True)
def _grid(t: Trace, container: Value, index: Value) -> Value:
    function = _GRIDS.get(t.type_of(container))
    return _from_numbers(function, t, index) if function and not t.is_plain else NotImplemented
