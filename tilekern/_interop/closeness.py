"""`allclose` of arrays whose own library lines them up."""

from .._call.call import Call
from .._ir.catalog import FUNCTIONS


def all_close(call: Call) -> bool:
    are_close = FUNCTIONS["isclose"]._variant(is_inner=True)(*call.inputs, **call.options).all()
    is_dataset = hasattr(are_close, "data_vars")
    return all(map(bool, are_close.data_vars.values())) if is_dataset else bool(are_close)
