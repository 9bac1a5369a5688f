"""Writes a syntax tree as short source text."""

import ast
import io
import itertools
import re
import tokenize

_INDENT = re.compile(r"^ +", re.MULTILINE)
_PRIVATE_CONSTANT = re.compile(r"_[A-Z][A-Z_0-9]+")


def minified(tree: ast.Module) -> str:
    text = _without_spaces(_without_brackets(ast.unparse(tree) + "\n"))
    return _INDENT.sub(lambda found: " " * (len(found[0]) // 4), _with_short_blocks_joined(text))


def number_constants(tree: ast.Module) -> None:
    """Rename its private constants to `_0`, `_1` and so on. No other module may use their names."""
    names = [each for each in ast.walk(tree) if isinstance(each, ast.Name)]
    if any(each.id == "globals" for each in names):
        return
    numbers: dict[str, str] = {}
    for each in names:
        if _PRIVATE_CONSTANT.fullmatch(each.id):
            each.id = numbers.setdefault(each.id, f"_{len(numbers)}")


def _without_brackets(source: str) -> str:
    """Drop those of a tuple that is returned or assigned."""
    lines = [bytearray(line, "utf-8") for line in source.split("\n")]  # Columns count bytes.
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Return | ast.Assign) or node.lineno != node.end_lineno:
            continue
        if isinstance(node.value, ast.Tuple) and node.value.elts:
            line = lines[node.lineno - 1]
            del line[-1], line[node.value.col_offset]
    return b"\n".join(lines).decode()


def _without_spaces(source: str) -> str:
    """Drop the blank lines, and the spaces between an operator and a name, a string or a bracket."""
    lines, tokens = source.split("\n"), _tokens(source)
    for left, right in reversed([*itertools.pairwise(tokens)]):
        (row, column), line = left.end, lines[left.end[0] - 1]
        is_spaced = right.start == (row, column + 1) and line[column] == " "
        # In an f-string `{{` is one brace, and `1.real` is no attribute.
        would_join = left.string == "{" or right.string == "."
        if is_spaced and tokenize.OP in (left.type, right.type) and not would_join:
            lines[row - 1] = line[:column] + line[column + 1 :]
    blank = {each.start[0] for each in tokens if each.type == tokenize.NL and not each.line.strip()}
    return "\n".join(line for row, line in enumerate(lines, 1) if row not in blank)


def _with_short_blocks_joined(source: str) -> str:
    """Put a block of one line on the line of its header."""
    lines = source.split("\n")
    edges = [each for each in _tokens(source) if each.type in (tokenize.INDENT, tokenize.DEDENT)]
    for start, end in reversed([*itertools.pairwise(edges)]):
        row = start.start[0]
        if (start.type, end.type, end.start[0]) == (tokenize.INDENT, tokenize.DEDENT, row + 1):
            lines[row - 2 : row] = [lines[row - 2] + lines[row - 1].lstrip()]
    return "\n".join(lines)


def _tokens(source: str) -> list[tokenize.TokenInfo]:
    return [*tokenize.generate_tokens(io.StringIO(source).readline)]
