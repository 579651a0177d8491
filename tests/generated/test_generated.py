"""A quick run of generated programs, and proof that the check can fail."""

import json
import sys
import textwrap

import campaign
import pytest
from checking import check
from oracle import UnfitError
from routes import ALL_ROUTES
from strategies import IMPORTS, Program, program_for

import adcompiler as ad
from adcompiler.targets.native import scalars

pytestmark = pytest.mark.filterwarnings("ignore:the matrix subclass")


@pytest.fixture(autouse=True)
def without_other_tests(monkeypatch):
    """A program that names ``sys.modules`` can reach every module, so each call searches them."""
    for name in [x for x in sys.modules if x.startswith("test_") and x != __name__]:
        monkeypatch.delitem(sys.modules, name)


def batches(size, quick, slow):
    firsts = range(0, size * (quick + slow), size)
    marks = [()] * quick + [pytest.mark.slow] * slow
    return [
        pytest.param(range(x, x + size), marks=mark, id=f"from {x}")
        for x, mark in zip(firsts, marks, strict=True)
    ]


def labels_of(seeds, themes=(), **options):
    labels = []
    for seed in seeds:
        try:
            labels += campaign.verdict(program_for(seed, themes), **options)
        except Exception:
            campaign.shrink(seed, themes, **options)
            raise
    return labels


@pytest.mark.parametrize("seeds", batches(16, quick=2, slow=4))
def test_generated_programs(seeds):
    labels = labels_of(seeds)
    assert labels.count("passed") >= 12, labels
    assert labels.count("wholly typed") >= 5 and labels.count("ran a kernel") >= 5


@pytest.mark.parametrize(
    "theme",
    ["joins", "flags and precisions", "guards", "subclasses", "other types", "simulation", "cache"],
)
@pytest.mark.parametrize("seeds", batches(2, quick=1, slow=2))
def test_generated_programs_on_a_theme(seeds, theme):
    assert "passed" in labels_of(seeds, (theme,), native=["reverse"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "themes",
    [
        *("untyped lines", "late guesses,effects", "hidden stores"),
        *("recursion", "many calls", "small integers", "long loops"),
    ],
)
def test_generated_programs_with_guesses_and_calls(themes):
    options = {"routes": ALL_ROUTES, "native": ["reverse"]}
    assert "passed" in labels_of(range(2), tuple(themes.split(",")), **options)


@pytest.mark.parametrize("seeds", batches(3, quick=1, slow=2))
def test_second_derivatives_of_generated_programs(seeds):
    assert "passed" in labels_of(seeds, order=2, routes=("default", "two regions"))


@pytest.mark.slow
def test_generated_programs_with_compiled_kernels():
    assert "ran a kernel" in labels_of(range(4), jit=True)


def program(body):
    return Program(f"{IMPORTS}def f(s, x, n):\n{textwrap.indent(body, '    ')}\n")


WITH_RULES = """\
import adcompiler as ad

def wave(a):
    return math.sin(a)

@ad.jvp_rule(wave)
def wave_jvp(a):
    return {value}, lambda d: d * math.cos(a) * {forward}

@ad.vjp_rule(wave)
def wave_vjp(a):
    return math.sin(a), lambda d: (d * math.cos(a) * {backward},)

def f(s, x, n):
    return wave(s) + score(x)
"""


def with_rules(value="math.sin(a)", forward=1.0, backward=1.0):
    return Program(IMPORTS + WITH_RULES.format(value=value, forward=forward, backward=backward))


@pytest.mark.parametrize(
    ("planted", "complaint"),
    [
        ({"forward": 1.000001, "backward": 1.000001}, "jvp and finite differences"),
        ({"backward": 1 + 1e-8}, "grad and jvp"),
        ({"value": "math.sin(a) + 1e-8"}, "the value after jvp"),
        ({"value": "print(a) or math.sin(a)"}, "the output of jvp"),
        ({"value": "SCRATCH.fill(0.0) or math.sin(a)"}, "the global after jvp"),
        ({"value": "set_level(a) or math.sin(a)"}, "the global after jvp"),
        ({"value": "math.sin(a + 0.0 * RNG.random())"}, "the output of jvp"),
        ({"value": "math.sqrt(-1.0)"}, "jvp raised"),
    ],
)
def test_a_planted_fault_is_found(planted, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(with_rules(**planted))


def test_the_same_program_passes_without_a_fault():
    assert check(with_rules())["default", "typed"]


def test_a_fault_in_native_code_alone_is_found_and_shrunk(monkeypatch):
    monkeypatch.setitem(scalars._SYNONYMS, "cos", "cosh")
    assert "passed" in campaign.verdict(program_for(1), routes=("default", "ledger"))
    with pytest.raises(AssertionError) as caught:
        campaign.shrink(1, routes=("native",))
    assert "on the native route, with n=3" in caught.value.__notes__


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return x[4 + n]", "always raises"),
        ("return abs(math.sin(1e4 * s))", "not smooth"),
        ("return 1e6 * s", "large values"),
    ],
)
def test_a_program_that_differences_cannot_judge_is_discarded(body, reason):
    with pytest.raises(UnfitError, match=reason):
        check(program(body))


def test_a_refusal_is_a_fault_unless_a_result_is_kept():
    with pytest.raises(ad.CompileError):
        campaign.verdict(program("return float(str(s))"))
    (label,) = campaign.verdict(program("return float(str(CACHE.response(s)))"))
    assert label.startswith("refused")


def test_a_derivative_that_is_lost_on_the_second_call_is_found():
    body = "if PLANT.level == 0.0:\n    PLANT.level = 1.0\n    return s\nreturn ad.stop_gradient(s)"
    with pytest.raises(AssertionError, match="finite differences"):
        check(Program("import adcompiler as ad\n" + program(body).source))


def test_a_run_resumes_and_counts_only_distinct_programs_that_pass(tmp_path, monkeypatch):
    bodies = ["return s", "return s", "return float(str(s))", "return [][n]", "return -s"]
    monkeypatch.setattr(campaign, "program_for", lambda seed, _: program(bodies[seed]))
    journal = tmp_path / "journal.jsonl"
    assert campaign.run(0, 1, journal)["passed"] == 1
    assert campaign.run(0, 2, journal)["passed"] == 2
    entries = map(json.loads, journal.read_text().splitlines())
    found = [(entry["seed"], entry["labels"][0].partition(":")[0]) for entry in entries]
    assert found == [(0, "passed"), (2, "fault"), (3, "discarded"), (4, "passed")]
