"""The examples in the docstrings, the README and docs/ run, and print what they show."""

import doctest
import re
import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilekern as tk

ROOT = Path(__file__).parents[2]
TEXTS = {name: getattr(tk, name).__doc__ for name in dir(tk) if name[0] != "_"} | {
    page.name: page.read_text("utf-8").replace("```", "\n")
    for page in sorted(ROOT.glob("docs/*.md"))
}


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if ">>>" in text])
def test_examples(name):
    for library in re.findall(r">>> import (\w+)", TEXTS[name]):
        pytest.importorskip(library)
    names = {"np": np, "tk": tk, "ml_dtypes": ml_dtypes}
    examples = doctest.DocTestParser().get_doctest(TEXTS[name], names, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


def test_the_readmes_example(capsys):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    exec(example, {})
    assert capsys.readouterr().out.strip() == example.rpartition("# ")[2].strip()


@pytest.mark.parametrize(("script", "name"), [("op_reference", "ops"), ("coverage", "covered")])
def test_a_generated_page_is_current(script, name):
    page = runpy.run_path(str(ROOT / f"docs/make_{script}.py"))["page"]()
    assert (ROOT / f"docs/{name}.md").read_text("utf-8") == page
