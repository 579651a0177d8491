import pytest
from checking import check, ledger_alone, load


@pytest.mark.parametrize("seed", range(24))
def test_a_generated_program(seed, tmp_path):
    check(load(seed, tmp_path), seed, second_order=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(24, 30))
def test_a_generated_program_on_the_ledger_alone(seed, tmp_path):
    with ledger_alone():
        check(load(seed, tmp_path), seed, second_order=False)
