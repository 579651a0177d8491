import gc

import pytest

from adcompiler.compiling import fewer_collections


@pytest.mark.parametrize(("usual", "raised"), [(700, 50_000), (0, 0), (10**6, 10**6)])
def test_the_collector_is_only_slowed_and_gets_its_threshold_back(usual, raised):
    before = gc.get_threshold()
    gc.set_threshold(usual)
    try:
        with pytest.raises(KeyboardInterrupt), fewer_collections():
            with fewer_collections():
                pass
            assert gc.get_threshold()[0] == raised
            raise KeyboardInterrupt
        assert gc.get_threshold() == (usual, *before[1:])
    finally:
        gc.set_threshold(*before)
