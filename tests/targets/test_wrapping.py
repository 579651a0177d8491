import ast

import pytest

from adcompiler.targets.wrapping import WIDTH, wrap

NAMES = ", ".join(f"variable_{k}" for k in range(14))
SUM = " + ".join(f"weight_{k} * -value_{k}[i, 1:] ** 2" for k in range(9))
WORDS = "a message with 'quotes', \\\\ and commas, that goes on " * 4
LINES = {
    "sum": f"total += {SUM}",
    "nested calls": f"x = outer(inner({SUM}), axis=-1).sum(keepdims=True).reshape({NAMES})",
    "targets": f"{NAMES} = tape.pop()",
    "both sides": f"{NAMES} = {NAMES}",
    "no room for the callee": f"{NAMES[:82]} = a_function_with_a_long_name({NAMES})",
    "condition": f"if {SUM} > 0 and not done:",
    "loop": f"for {NAMES} in reversed(tape):",
    "definition": f"def f({NAMES}, scale=-1.0, *rest):",
    "choice": f"return {SUM} if flag else {SUM}",
    "string": f'raise ValueError("{WORDS}", origin)',
    "formatted string": f'print(f"{{x:>{{n}}}}, {{y}} + 1", {NAMES})',
    "comprehension": f"rows = [combine({NAMES}) for row in table if row]",
    "formatted": f"raise TypeError(f'{{name!r}} {'is {a:>3} or {{b}} ' * 9}')",
    "assertion": f"assert check({NAMES}), explain({NAMES})",
}


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_a_wrapped_line_fits_and_means_the_same(line):
    def tree(text):
        body = "\n        pass" if line.endswith(":") else ""
        return ast.dump(ast.parse(f"def outer():\n{text}{body}"))

    wrapped = wrap("    " + line)
    assert max(map(len, wrapped.splitlines())) <= WIDTH < len(line)
    assert tree(wrapped) == tree("    " + line)


def test_a_deeply_indented_comment_stays_one():
    assert wrap(" " * 104 + "# model.py:3  " + "x + " * 30).lstrip().startswith("# model.py:3")


def test_a_sum_is_cut_between_its_terms():
    first, *others = wrap(f"total = {SUM}").splitlines()
    assert first.startswith("total = (weight_0") and others
    assert all(line.startswith("         + weight_") for line in others)
