"""Writes `ops.md` from the declarations. A test checks that the page is current."""

import inspect
from pathlib import Path

import tilekern as tk

KINDS = {"bool": "bool", "int": "integers", "float": "floats", "complex": "complex"}
INTRODUCTION = """# Op reference

Made by `python docs/make_op_reference.py`. Examples assume `import numpy as np, ml_dtypes, tilekern as tk`.
[Usage](usage.md) explains the keywords, and `tilekern ops` prints each op's dtypes one by one.
"""


def section(name, dtypes):
    function = getattr(tk, name)
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    text, _, examples = inspect.getdoc(function).partition(">>>")
    kinds = [label for kind, label in KINDS.items() if any(kind in dtype for dtype in dtypes)]
    aliases = [f"`{each}`" for each in dir(tk) if each != name and getattr(tk, each) is function]
    return (
        f"## {name}\n\n`{name}{inspect.Signature(bare)}`\n\n{text}"
        f"Takes {', '.join(kinds)}.{''.join(f' Also named {each}.' for each in aliases)}\n\n"
        f"```python\n>>>{examples}\n```\n"
    )


def page():
    dtypes = {}
    for variant in tk.variants():
        dtypes.setdefault(variant.op, []).append(variant.dtype)
    names = sorted(dtypes)
    contents = " ".join(f"[{name}](#{name})" for name in names) + "\n"
    return "\n".join([INTRODUCTION, contents, *(section(name, dtypes[name]) for name in names)])


if __name__ == "__main__":
    Path(__file__).with_name("ops.md").write_text(page(), "utf-8")
