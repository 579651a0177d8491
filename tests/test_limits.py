"""Each example in the list of limits is refused at its line, and its way round works."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import adcompiler as ad

PAGE = (Path(__file__).parents[1] / "docs/reference/limits.md").read_text()
REFUSED = PAGE[: PAGE.index("## What is not detected")]
ROWS = [line.strip("| ").split(" | ") for line in REFUSED.splitlines() if re.match(r"\| .*`", line)]
X = np.array([0.7, 1.3, 0.4])

# Whether these are refused depends on values, or on what has happened by the time they run.
UNFORESEEN = re.compile(
    "no source|once a|read back|__repr__|negative|another name|metaclass|frame|loses nothing"
)


def body(cell):
    """The lines of code in a cell: the last run of them that mentions ``x``."""
    runs = re.findall(r"`[^`]+`(?: <br> `[^`]+`)*", cell)
    *lines, value = re.findall(r"`([^`]+)`", next(r for r in runs[::-1] if re.search(r"\bx\b", r)))
    return "".join(f"    {line}\n" for line in (*lines, f"return {value}"))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    (source,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    for number, (_, example, way_round) in enumerate(ROWS):
        source += f"\ndef example_{number}(x):\n{body(example)}"
        source += f"\ndef way_round_{number}(x):\n{body(way_round)}"
    (path := tmp_path_factory.mktemp("limits") / "examples.py").write_text(source)
    return runpy.run_path(str(path))


def lines_of(function):
    return {line for *_, line in function.__code__.co_lines()}


@pytest.mark.parametrize("number", range(len(ROWS)), ids=[row[0] for row in ROWS])
def test_limit(examples, number):
    example, way_round = examples[f"example_{number}"], examples[f"way_round_{number}"]
    for differentiate in lambda: ad.grad(example)(X), lambda: ad.jvp(example, (X,), (X,)):
        with pytest.raises(ad.CompileError) as caught:
            differentiate()
        chain = {at.line for at in caught.value.origin if at.file == example.__code__.co_filename}
        assert chain & lines_of(example)
    if not UNFORESEEN.search(ROWS[number][0]):
        foreseen = {entry.line for entry in ad.grad(example).explain(X).refused}
        assert chain & foreseen

    if "another name" not in ROWS[number][0]:
        assert way_round(X.copy()) == pytest.approx(example(X.copy()))
    assert not ad.grad(way_round).explain(X).refused
    ad.check_grads(way_round, (X.copy(),))
