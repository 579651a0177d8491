import pytest
from checking import check, load


@pytest.mark.parametrize("seed", range(24))
def test_a_generated_program(seed, tmp_path):
    check(load(seed, tmp_path), seed, second_order=seed % 4 == 0)
