"""The manual is true: its code runs and prints what it shows, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import adcompiler

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.glob("*/*.md"))
PAGES = [ROOT / "README.md", DOCS / "index.md", *MANUAL]


def run_blocks(pages):
    """In a process of their own, since pages register rules."""
    command = [sys.executable, ROOT / "tests" / "doc_pages.py", *pages]
    return subprocess.run(command, capture_output=True, text=True)


def links(page):
    """The file and the heading of each link within the project."""
    found = re.findall(r"\]\(([\w/.-]*)(?:#([\w.-]+))?\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, heading) for file, heading in found]


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
    return slugs | documented(page)


def documented(page):
    """The objects whose docstrings the site puts on a page, and their members."""
    names = re.findall(r"^::: (\S+)", page.read_text(), re.MULTILINE)
    return {*names, *(f"{name}.{part}" for name in names for part in dir(resolve_name(name)))}


def test_every_code_block_runs():
    result = run_blocks(PAGES)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_false_block_is_reported(tmp_path):
    false = [
        "```python\nundefined\n```",
        "- In a list:\n  ```python\n  assert False\n  ```",
        "```python\nprint(1)\n```\n```text\n2\n```",
        "```python\n# rules/math.py\nelementwise(made_up)\n```",
        "```console\n$ python -c 'print(1)'\n2\n```",
        "```sh\nmake coffee\n```",
        "```\nno language\n```",
    ]
    pages = [tmp_path / f"{number}.md" for number in range(len(false))]
    for page, text in zip(pages, false, strict=True):
        page.write_text(text)
    result = run_blocks(pages)
    assert result.returncode == 1
    assert result.stdout.count("the block fails") == len(false)


def test_links_resolve():
    for page in PAGES:
        for file, heading in links(page):
            assert file.exists(), f"{page.name} links to {file}"
            assert not heading or heading in headings(file), f"{page.name} links to #{heading}"


def test_source_paths_exist():
    """Code spans that look like a folder or a file are paths from the root of the project."""
    made_by_the_reader = {"model.py", "model.v2.py", "statistics.py", "OUT.py"}
    for page in PAGES:
        paths = re.findall(r"`([\w.*/-]+(?:/|\.py|\.txt|\.yml))`", page.read_text())
        missing = [x for x in set(paths) - made_by_the_reader if not any(ROOT.glob(x.rstrip("/")))]
        assert not missing, f"{page.name} names {missing}"


def test_every_page_and_example_is_listed():
    def linked_from(page):
        return {file for file, _ in links(page)}

    assert set(MANUAL) - linked_from(ROOT / "README.md") == set()
    assert set(ROOT.glob("examples/*.py")) - linked_from(DOCS / "guide/examples.md") == set()


def test_every_public_name_is_in_the_reference():
    public = {f"adcompiler.{name}" for name in adcompiler.__all__}
    assert public - documented(DOCS / "reference/api.md") == set()
