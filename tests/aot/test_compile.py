"""What a compiled module holds, needs and does."""

import importlib.util
import os
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from comparing import assert_agrees, assert_same

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8])

MODEL = """
    import adcompiler as ad

    SCALE, POWERS, KIND = 2.5, (1, 2), "smooth"

    def penalty(x, weight=0.5):
        return weight * sum(np.sum(x**p) for p in POWERS)

    @ad.grad(argnums=(0, 1))
    def loss(x, shift):
        unused = x / shift
        return SCALE * penalty(np.tanh(x - shift) if KIND == "smooth" else x)

    if __name__ == "__main__":
        raise SystemExit("the main block ran")
"""

DYNAMIC = """
    import adcompiler as ad
    from math import sin

    SCALE = 2.5
    square = lambda x: x * x

    def guarded(x, depth=2):
        try:
            return SCALE * sin(x) if depth == 0 else guarded(square(x), depth - 1)
        except ValueError:
            return 0.0

    def loss(x: float, math=1.0):
        return guarded(x) * ad.stop_gradient(x) * math
"""

MARKED = """
    import adcompiler as ad

    def clipped(x):
        return x

    @ad.vjp_rule(clipped)
    def clipped_vjp(x):
        return x, lambda d: (0.5 * d,)

    @ad.non_differentiable
    def level(x):
        return float(np.median(x))

    @ad.forward_mode
    def cube(x):
        return x**3

    def loss(x):
        return np.sum(clipped(x) ** 2) * level(x) + cube(x[0])
"""


def run_apart(project, program, *hidden):
    """Run in a process that cannot import the hidden packages, nor the user's module."""
    (project.folder / "model.py").unlink()
    blocking = f"import sys; sys.modules.update(dict.fromkeys({hidden}))\n"
    command = [
        sys.executable,
        "-W",
        "error",
        "-c",
        blocking + "import numpy as np, out\n" + program,
    ]
    return eval(subprocess.check_output(command, text=True, cwd=project.folder))


@pytest.mark.parametrize("options", [[], ["--signature", "loss(f64[:], float)"]])
def test_typed_code_runs_with_neither_the_compiler_nor_the_module(project, options):
    compiled, model = project.compile(MODEL, *options)
    assert project.result.err == ""
    assert compiled.__all__ == ["loss_value_and_grad", "loss_grad", "loss_vjp", "loss_jvp"]
    assert compiled.__format_version__ == 1 and "format version 1" in compiled.__doc__
    d_x, d_shift = model.loss(X, 0.1)
    program = f"a, b = out.loss_grad(np.array({X.tolist()}), 0.1); print((a.tolist(), b))"
    found = run_apart(project, program, "adcompiler", "adcompiler_rules", "gast", "astor")
    assert_same(found, (d_x.tolist(), d_shift))


def test_the_derivative_comes_before_the_support_code(project):
    project.compile(MODEL, "--emit", "grad,jvp")
    for text in (project.folder / "out.py").read_text(), project.run("show", "model.py:loss").out:
        first, support = text.split("# Support code")
        names = re.findall(r"^def (\w+)", first, re.MULTILINE)
        assert re.fullmatch(r"loss_\w*grad", names[0]) and names[1] == f"_{names[0]}"
        assert "def as_real" in support and "def _loss_inputs" in support


def test_the_same_input_gives_the_same_bytes(project):
    project.write(MODEL + DYNAMIC.replace("loss", "other"))
    project.write(MODEL + DYNAMIC.replace("loss", "other"), "elsewhere/model.py")
    for seed, place in ("1", "model.py"), ("2", "elsewhere/model.py"):
        command = [sys.executable, "-m", "adcompiler", "compile", place, "-o", f"{seed}.py"]
        command += ["--function", "loss", "--function", "other"]
        subprocess.run(
            command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed}
        )
    assert (project.folder / "1.py").read_bytes() == (project.folder / "2.py").read_bytes()


@pytest.mark.skipif(importlib.util.find_spec("ruff") is None, reason="it needs the dev extra")
@pytest.mark.parametrize("text", [MODEL, DYNAMIC, MARKED], ids=["typed", "dynamic", "marked"])
def test_the_output_passes_ruff(project, text):
    project.compile(text, "--function", "loss")
    command = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--select",
        "E4,E7,E9,F",
        "out.py",
    ]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    "old, new",
    [
        ("2.5", "3.5"),
        ("(1, 2)", "(1, 3)"),
        ('= 2.5, (1, 2), "smooth"', '= 2.5, (1, 2), "sharp"'),
        ("weight *", "weight +"),
    ],
)
def test_check_sees_constants_and_helpers_change(project, old, new):
    check = partial(project.run, "compile", "model.py", "-o", "out.py", "--check")
    project.write(MODEL)
    assert check().status == 1 and not (project.folder / "out.py").exists()
    project.compile(MODEL)
    before = (project.folder / "out.py").read_bytes()
    assert check().status == 0
    project.write(MODEL.replace(old, new))
    result = check()
    assert result.status == 1 and "out.py is out of date" in result.err
    assert (project.folder / "out.py").read_bytes() == before


def test_dynamic_code_is_copied_and_uses_only_the_public_interface(project):
    compiled, model = project.compile(DYNAMIC, "--function", "loss")
    assert "imports adcompiler" in project.result.err and "model.py:" in project.result.err
    assert "imports model" not in project.result.err
    words = (project.folder / "out.py").read_text().split("adcompiler.")[1:]
    assert {word.partition("(")[0].split()[0] for word in words} <= set(ad.__all__)
    assert_agrees(compiled, model.loss, (0.7,))
    with pytest.raises(TypeError, match="x must be a float"):
        compiled.loss_grad(X)
    assert_same(run_apart(project, "print(out.loss_grad(0.7))"), ad.grad(model.loss)(0.7))


def test_a_rule_that_is_called_as_it_stands_goes_with_its_function(project):
    text = MARKED.replace(
        "return x, lambda d: (0.5 * d,)", "return x, lambda d: (0.5 * d * d.any(),)"
    )
    compiled, model = project.compile(text, "--function", "loss")
    assert "imports adcompiler" in project.result.err and "imports model" not in project.result.err
    assert_agrees(compiled, model.loss, (X,))
    assert_same(compiled.loss_grad(X), 0.3 * X + [3 * 0.3**2, 0, 0])


def test_a_rule_for_any_rank(project):
    text = """
        import adcompiler as ad
        def _ratio(x, s): return x / s
        @ad.vjp_rule(_ratio)
        def _(x, s): return _ratio(x, s), lambda d: (3 * d / s, np.sum(d))
        def loss(x, s): return np.sum(_ratio(x, s) ** 2)
    """
    compiled, model = project.compile(text)
    assert project.result.err == ""
    for x in 0.7, X, np.outer(X, X):
        assert_agrees(compiled, model.loss, (x, 2.0))
    with pytest.raises(ZeroDivisionError):
        compiled.loss_grad(0.7, 0.0)
    with pytest.raises(ValueError, match="in the rule _ .model.py"):
        compiled.loss_vjp(X, X)[1](1.0)


@pytest.mark.parametrize("options", [[], ["--signature", "loss(f64[:])"]])
def test_rules_and_markers_are_compiled_in(project, options):
    compiled, model = project.compile(MARKED, *options, "--function", "loss")
    assert project.result.err == ""
    assert_agrees(compiled, model.loss, (X,))
    program = f"print(out.loss_grad(np.array({X.tolist()})).tolist())"
    found = run_apart(project, program, "adcompiler")
    assert_same(np.array(found), 0.3 * X + [3 * 0.3**2, 0, 0])


@pytest.mark.parametrize(
    ("marked", "call"), [("lib.square", "lib.square(x)"), ("lib.Box.area", "lib.Box().area(x)")]
)
def test_a_marker_on_another_modules_function_is_not_lost(project, marked, call):
    library = "def square(x): return x * x\nclass Box:\n    def area(self, x): return x * x"
    project.write(library, "lib.py")
    text = f"import adcompiler as ad, lib\nad.non_differentiable({marked})\n"
    project.compile(f"{text}def f(x): return {call} * x", "--signature", "f(float)")
    project.forget()
    assert project.load("out.py").f_grad(2.0) == 4.0


def test_stop_gradient_and_ignore_leave_nothing_to_import(project):
    text = """
        import adcompiler as ad
        def loss(x):
            with ad.ignore():
                scale = np.max(x)
            return np.sum(x * ad.stop_gradient(x)) * scale
    """
    compiled, _ = project.compile(text)
    assert project.result.err == ""
    assert_same(compiled.loss_grad(X), X * 0.8)


def test_data_is_read_from_the_module_on_each_call(project):
    text = """
        TABLE, SETTINGS = np.arange(3.0), {"gain": 2.0, "calls": 0}
        def loss(x):
            SETTINGS["calls"] += 1
            return SETTINGS["gain"] * np.sum(TABLE * x)
    """
    compiled, model = project.compile(text)
    assert "imports model" in project.result.err and "TABLE" in project.result.err
    model.TABLE, model.SETTINGS["gain"] = np.ones(3), 3.0
    assert_same(compiled.loss_grad(X), np.full(3, 3.0))
    compiled.loss_grad(X)
    assert model.SETTINGS["calls"] == 2


def test_which_functions_are_taken(project):
    text = """
        from os.path import join
        def first(x): return x * x
        def second(x): return _hidden(x)
        def _hidden(x): return x**3
        def main(): print("no parameters")
    """

    def names(*options):
        exports = project.compile(text, *options)[0].__all__
        return [name.removesuffix("_vjp") for name in exports if name.endswith("_vjp")]

    assert names() == ["first", "second"]
    assert names("--function", "_hidden", "--function", "first") == ["_hidden", "first"]


def test_a_decorator_gives_its_options_and_the_command_overrides_them(project):
    text = """
        import adcompiler as ad
        def other(x): return x
        @ad.value_and_grad(argnames="y", has_aux=True)
        def loss(x, y, *, gain=2.0):
            return gain * x * y**2, {"sum": x + y}
    """
    compiled, model = project.compile(text)
    assert not hasattr(compiled, "other_grad")
    assert_same(compiled.loss_value_and_grad(2.0, y=3.0), model.loss(2.0, 3.0))
    assert_same(compiled.loss_grad(2.0, 3.0, gain=1.0), (12.0, {"sum": 5.0}))
    value, pullback, aux = compiled.loss_vjp(2.0, 3.0)
    assert_same((value, pullback(1.0), aux), (36.0, (18.0, 24.0), {"sum": 5.0}))
    for words in ["0,1"], ["0", "1"]:
        assert project.compile(text, "--argnums", *words)[0].loss_grad(2.0, 3.0)[0] == (18.0, 24.0)
    assert project.compile(text, "--argnums", "0")[0].loss_vjp(2.0, 3.0)[1](1.0) == (18.0, None)


def test_methods_keep_self_first(project):
    text = """
        import adcompiler as ad
        class Box:
            def __init__(self, x):
                self.x = x
            @ad.grad(argnums=(0, 1))
            def times(self, other: "Box"):
                return self.x * other.x
    """
    compiled, model = project.compile(text)
    assert "its class Box" in project.result.err
    first, second = compiled.Box_times_grad(model.Box(3.0), model.Box(10.0))
    assert (type(first), first.x, second.x) == (model.Box, 10.0, 3.0)


def test_a_value_that_is_no_scalar_has_a_pullback_but_no_gradient(project):
    compiled, model = project.compile("def f(x): return x * x, [x[0]]", "--signature", "f(f64[:])")
    assert "f_grad raises TypeError" in project.result.err
    assert_agrees(compiled, model.f, (X,))
    with pytest.raises(TypeError, match="real scalar"):
        compiled.f_grad(X)


def test_a_pullback_survives_writes_and_checks_its_cotangent(project):
    compiled, _ = project.compile("def f(x): return np.exp(x) * x")
    value, pullback = compiled.f_vjp(x := X.copy())
    x[:] = value[:] = 0.0
    assert_same(pullback(np.ones(3)), (np.exp(X) * (1 + X),))
    with pytest.raises(ValueError, match="shape"):
        pullback(np.ones(2))


def test_a_gradient_has_the_structure_that_a_list_had_on_entry(project):
    text = "def f(xs): return xs.pop() * xs[0]"
    compiled, model = project.compile(text, "--signature", "f(list[float])")
    assert compiled.f_grad([1.0, 2.0, 3.0]) == [3.0, 0.0, 1.0]
    assert_agrees(compiled, model.f, ([1.0, 2.0, 3.0],))


def test_a_pullback_survives_changes_to_containers(project):
    text = "def f(xs, d): return xs[1] * d['a']"
    compiled, _ = project.compile(text, "--signature", "f(list[float], dict[str, float])")
    _, pullback = compiled.f_vjp(xs := [1.0, 2.0], d := {"a": 3.0, "b": 4.0})
    xs.clear()
    d.clear()
    assert pullback(1.0) == ([0.0, 3.0], {"a": 2.0, "b": 0.0})


def test_a_tangent_of_none_holds_an_argument_constant(project):
    compiled, _ = project.compile("def f(x, y, n): return np.sum(x * y * np.ones(n))")
    assert compiled.f_jvp((2.0, 3.0, 2), (None, 1.0, None)) == (12.0, 4.0)
    assert compiled.f_jvp((2.0, 3.0, 2), (None, 1.0, 0)) == (12.0, 4.0)
    for tangents in (1.0, 1.0), (1.0, 1.0, 1.0):
        with pytest.raises(TypeError, match="tangent"):
            compiled.f_jvp((2.0, 3.0, 2), tangents)


def test_an_argument_with_no_rule_is_left_out_of_the_pullback(project):
    text = "from scipy import special\ndef f(x, a): return special.eval_legendre(a, x)"
    compiled, model = project.compile(text, "--signature", "f(float, float)")
    assert "f_vjp varies only x" in project.result.err
    assert_same(compiled.f_vjp(0.5, 2.0)[1](1.0), (ad.grad(model.f)(0.5, 2.0), None))
    with pytest.raises(TypeError, match="not differentiated"):
        compiled.f_jvp((0.5, 2.0), (1.0, 1.0))


def test_parameters_may_have_the_names_of_what_the_module_uses(project):
    text = """
        import numpy
        def f(value, np, like, args, leaves, tuple, seed):
            return numpy.sum(value * np * like + args * leaves * tuple * seed)
    """
    compiled, model = project.compile(text)
    assert_agrees(compiled, model.f, (X, *np.arange(1.0, 7.0).tolist()))


def test_one_array_under_two_names_is_refused_if_it_is_written(project):
    compiled, _ = project.compile("def f(x, y):\n    y[1:] = 0.0\n    return np.sum(x * y)")
    with pytest.raises(TypeError, match="shares memory"):
        compiled.f_grad(x := X.copy(), x[::-1])


def test_deep_calls_are_typed_as_they_are_by_the_operators(project):
    text = "def h0(x): return math.sin(x)\n" + "".join(
        f"def h{k + 1}(x):\n    for _ in (1,): x = 0.5 * (1 + (2 + h{k}(x)))\n    return x\n"
        for k in range(37)
    )
    project.write(text)
    assert "0 dynamic" in project.run("explain", "model.py:h37", "--signature", "h37(float)").out


def test_packages_relative_imports_and_siblings(project):
    project.write("", "pack/__init__.py")
    project.write("GAIN = 3.0\ndef square(x): return GAIN * x * x", "pack/parts.py")
    project.write("from .parts import square\ndef f(x): return square(x)", "pack/model.py")
    project.write("def cube(x): return x**3", "scripts/sibling.py")
    project.write("import sibling\ndef f(x): return sibling.cube(x)", "scripts/my-model.py")
    for place, slope in ("pack/model.py", 12), ("pack.model", 12), ("scripts/my-model.py", 12):
        assert project.run("compile", place, "-o", "out.py").err == ""
        assert project.load("out.py").f_grad(2.0) == slope


def test_the_output_is_replaced_whole_and_keeps_its_mode(project, monkeypatch):
    project.compile("def f(x): return x * x")
    output = project.folder / "out.py"
    output.chmod(0o640)
    before = output.read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    project.write("def f(x): return x * x * x")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        result = project.run("compile", "model.py", "-o", "out.py")
    assert result.status == 2 and "No space" in result.err and output.read_bytes() == before
    assert sorted(path.name for path in project.folder.iterdir()) == ["model.py", "out.py"]
    assert project.run("compile", "model.py", "-o", "out.py").status == 0
    assert output.read_bytes() != before and output.stat().st_mode & 0o777 == 0o640


@pytest.mark.slow
def test_a_module_for_numba_compiles_its_kernels_in_the_first_process_only(project):
    pytest.importorskip("numba")
    text = """
        def f(x):
            total = 0.0
            for i in range(len(x)):
                total += math.sin(x[i]) * total + x[i]
            return total
    """
    options = "--target", "numba", "--signature", "f(f64[:])", "--emit", "grad"
    _, model = project.compile(text, *options)
    program = (
        "import numpy as np, numba.core.event as event, out\n"
        "with event.install_recorder('numba:compile') as seen: d = out.f_grad(np.ones(3))\n"
        "print((d.tolist(), bool(seen.buffer)))"
    )
    command = [sys.executable, "-c", program]
    runs = [eval(subprocess.check_output(command, text=True)) for _ in range(2)]
    expected = ad.grad(model.f)(np.ones(3)).tolist()
    assert_same(runs, [(expected, True), (expected, False)])
