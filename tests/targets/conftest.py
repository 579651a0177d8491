from collections.abc import Iterator

import pytest

from adcompiler import targets


@pytest.fixture
def launches(monkeypatch: pytest.MonkeyPatch) -> Iterator[list[bool]]:
    """For each launch of a kernel built during the test, whether it ran to its end."""
    pytest.importorskip("numba")
    outcomes: list[bool] = []
    build = targets.build

    def watched_build(*args, **options):
        module = build(*args, **options)
        namespace = module.functions[0].__globals__
        if launch := namespace.get("launch"):

            def watched_launch(*args, **options):
                results = launch(*args, **options)
                outcomes.append(results is not None)
                return results

            namespace["launch"] = watched_launch
        return module

    monkeypatch.setattr(targets, "build", watched_build)
    yield outcomes
