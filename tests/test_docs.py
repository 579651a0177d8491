"""The examples that a new user meets first run as they are printed."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md", "docs/custom-rules.md"])
def test_examples_run(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    (script := tmp_path / "example.py").write_text("\n".join(blocks))
    runpy.run_path(str(script))


def test_links_between_pages_resolve():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for target in re.findall(r"\]\(([\w/.-]+\.md)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
