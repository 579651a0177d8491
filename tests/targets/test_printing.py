import ast
import gc
import linecache
import traceback

import pytest

from adcompiler.errors import Origin, Position
from adcompiler.targets.printing import Comment, statement_lines, unparse
from adcompiler.targets.tracebacks import Listing, attribute


@pytest.mark.parametrize(
    "text",
    [
        "x = a[1:2, i + 1, None, ...] * (b @ c) / (d @ e) + a[()] + a[b,]",
        "x = -y ** 2 + (-y) ** 2 + y ** -1 + (1).real + (a if b else c)[0] + ((a < b) == c)",
        "print(f'{a!r:>{width}} \"b\"', 'c\\nd', 1e999, *rest, **more)",
        '"""A "quoted" \\\\ docstring.\n\nIn two parts."""',
        "match a:\n    case [1, *rest] if rest:\n        pass",
    ],
)
def test_text_parses_back_to_the_same_tree(text):
    assert ast.dump(ast.parse(unparse(ast.parse(text)))) == ast.dump(ast.parse(text))


def test_a_negative_constant_keeps_its_sign_under_a_power():
    power = ast.BinOp(ast.Constant(-2.0), ast.Pow(), ast.Constant(2))
    assert eval(unparse(ast.Module([ast.Expr(power)], []))) == 4.0


def test_a_comment_stays_one_line_and_shifts_the_statements_after_it():
    module = ast.parse("x = 1")
    module.body.insert(0, Comment("a\nx = 2\rb\x00\x0c"))
    text = unparse(module)
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse("x = 1"))
    assert statement_lines(module, text) == {module.body[1]: range(2, 3)}


def test_a_traceback_gains_the_users_frames_once():
    inner, outer = (Position(__file__, line, function=f"f{line}") for line in (2, 1))
    listing = Listing("failing", "x = 1\nx / 0\n", {2: Origin(inner, Origin(outer))})
    with pytest.raises(ZeroDivisionError) as caught:
        exec(listing.compile(), {})
    frames = traceback.extract_tb(attribute(attribute(caught.value)).__traceback__)[1:]
    assert [(frame.name, frame.line) for frame in frames] == [
        ("<module>", "x / 0"),
        ("f1", "import ast"),
        ("f2", "import gc"),
    ]


def test_text_leaves_linecache_with_its_listing():
    listing = Listing("brief", "x = 1\n", {})
    filename = listing.filename
    assert linecache.getline(filename, 1) == "x = 1\n"
    del listing
    gc.collect()
    assert filename not in linecache.cache
