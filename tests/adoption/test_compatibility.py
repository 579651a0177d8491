"""Code that this project did not write today: libraries, signatures, and its own old output."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import survey
from hypothesis import given, settings
from hypothesis import strategies as st

import adcompiler as ad
from adcompiler.aot import Signature, SignatureError
from adcompiler.aot.signatures import DTYPES
from adcompiler.ir.types import FLOAT, INT, AnyRank, Array, Scalar
from adcompiler.specialize.core.placeholders import Placeholder


@pytest.mark.parametrize("every", [600, pytest.param(97, marks=pytest.mark.slow)])
def test_the_front_end_takes_a_sample_of_the_libraries(every):
    lowered, refused, crashed = survey.survey(survey.files()[every // 2 :: every])
    assert lowered and (refused, crashed) == ([], [])


@pytest.mark.parametrize("name", ["typed", "dynamic"])
def test_a_module_compiled_in_the_first_format_still_runs(name):
    fixtures = Path(__file__).parent / "fixtures"
    compiled = runpy.run_path(str(fixtures / "compiled_format_1.txt"))
    subject = runpy.run_path(str(fixtures / "stored_subject.py"))
    args = x, k = np.array([0.3, 0.5, 0.7]), 0.2
    value, (d_x, d_k) = ad.value_and_grad(subject["typed"], (0, 1))(*args)
    gradient, both, vjp, jvp = (
        compiled[f"{name}_{mode}"] for mode in ("grad", "value_and_grad", "vjp", "jvp")
    )
    for found in gradient(*args), both(*args)[1], vjp(*args)[1](1.0):
        np.testing.assert_allclose(np.append(*found), np.append(d_x, d_k))
    assert jvp(args, (x, k)) == pytest.approx((value, d_x @ x + d_k * k))


def leaf(word, rank):
    dtype = DTYPES[word]
    if rank is ...:
        return f"{word}[...]", AnyRank(dtype)
    if not rank:
        return word, Scalar(dtype)
    return f"{word}[{', '.join(':' * rank)}]", Array(dtype, rank, contiguous=True)


def joined(form, kind):
    def join(parts):
        texts, meanings = zip(*parts, strict=True)
        if kind is dict:
            texts = [f"k{place}={text}" for place, text in enumerate(texts)]
            meanings = [(f"k{place}", meaning) for place, meaning in enumerate(meanings)]
        return form.format(", ".join(texts)), kind(meanings)

    return join


def containers(inner):
    parts = st.lists(inner, min_size=2, max_size=3)
    forms = ("tuple[{}]", tuple), ("list[{}]", list), ("dict({})", dict)
    return st.one_of(parts.map(joined(*form)) for form in forms)


# The text of a type, and what it means.
TYPES = st.recursive(
    st.builds(leaf, st.sampled_from(sorted(DTYPES)), st.sampled_from([0, 1, 2, 3, ...]))
    | st.sampled_from([("float", FLOAT), ("int", INT)])
    | (st.none() | st.integers(-9, 9) | st.text("a'\\é", max_size=3)).map(lambda x: (repr(x), x)),
    containers,
    max_leaves=6,
)
WORDS = "f64 i8 float bool str tuple list dict np.ndarray x None ... : , [ ] ( ) = * - 1 1.5 'a'"
PROPERTY = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def meaning_of(example):
    if isinstance(example, Placeholder):
        return example.type
    if type(example) is dict:
        return {key: meaning_of(part) for key, part in example.items()}
    return type(example)(map(meaning_of, example)) if type(example) in (tuple, list) else example


@PROPERTY
@given(st.lists(TYPES, max_size=3), TYPES)
def test_a_signature_means_what_it_says_and_prints_as_itself(positional, named):
    text = f"loss({''.join(f'{text}, ' for text, _ in positional)}last={named[0]})"
    expected = [meaning for _, meaning in positional], {"last": named[1]}
    signature = Signature.parse(text, {})
    assert meaning_of(signature.examples()) == expected
    assert meaning_of(Signature.parse(str(signature), {}).examples()) == expected


@PROPERTY
@given(TYPES, st.integers(0, 40), st.integers(0, 3), st.sampled_from(WORDS.split()) | st.text())
def test_a_damaged_signature_is_read_or_rejected_by_name(type_, start, length, insert):
    text = type_[0]
    start %= len(text) + 1
    try:
        found = Signature.parse(f"f({text[:start]}{insert}{text[start + length :]})", {"np": np})
    except SignatureError as error:
        assert "signature" in str(error)
    else:
        assert str(Signature.parse(str(found), {"np": np})) == str(found)
