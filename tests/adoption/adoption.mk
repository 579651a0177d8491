# Checks that need environments of their own. docs/internals/testing.md describes them.
ENVIRONMENTS := tests/adoption/environments.sh
SMOKE := tests/frontend tests/dynamic/test_language.py tests/adoption/test_pickles.py \
	tests/adoption/test_surroundings.py -k 'not notebook'

.PHONY: installs matrix matrix-ends survey

installs:
	PYTHON=$(PYTHON) $(ENVIRONMENTS) installs

matrix:
	set -e; for python in 3.11 3.12 3.13 3.14; do for numpy in oldest newest; do \
		$(ENVIRONMENTS) matrix $$python $$numpy $(TESTS); done; done

matrix-ends: export REQUIREMENTS := pytest pytest-xdist cloudpickle
matrix-ends:
	$(ENVIRONMENTS) matrix 3.11 oldest $(SMOKE)
	$(ENVIRONMENTS) matrix 3.14 newest $(SMOKE)

survey: $(VENV)/.has-test
	$(BIN)/python tests/adoption/survey.py
