"""A compiled module follows all of a change in the user's data, or raises."""

import numpy as np
import pytest

X = np.array([0.3, 0.9, 1.4])

MODEL = """
    import dataclasses, enum, functools
    import settings

    N, KIND, POWERS = 3, "square", (1, 2)
    GRID = np.linspace(0.0, 1.0, N)
    CONFIG = {"loss": "l2", "scale": 2.0, "act": np.tanh, "on": True, "bias": None}
    LAYERS = [{"k": 1.0}, {"k": 2.0}]
    WEIGHTS = [1.0, 2.0]

    class Mode(enum.Enum):
        FAST, SLOW = 1, 2

    class Material:
        density, law = 2.0, "linear"
        def __init__(self):
            self.k, self.mode = 3.0, Mode.FAST
        def force(self, x):
            return self.k * self.density * (x if self.mode is Mode.FAST else x * x)

    class Soft(Material):
        def force(self, x):
            return 0.5 * super().force(x)

    @dataclasses.dataclass(frozen=True)
    class Frozen:
        gain: float = 2.0

    STEEL, FOAM, FROZEN = Material(), Soft(), Frozen()

    def scaler(gain, table):
        def scaled(x):
            return gain * table * x
        return scaled

    scaled, tripled = scaler(2.0, np.ones(3)), functools.partial(np.multiply, 3.0)

    def helper(x, power=2):
        return x**power

    def other(x, power=2):
        return x + power

    def mean(x):
        return np.sum(helper(x * GRID) if KIND == "square" else x) / N * POWERS[1] * settings.RATE

    def loss(x):
        y = CONFIG["act"](x) if CONFIG["on"] else x
        y = y if CONFIG["bias"] is None else y + CONFIG["bias"]
        return CONFIG["scale"] * (np.sum(y**2) if CONFIG["loss"] == "l2" else np.sum(np.abs(y)))

    def by_text(x):
        return np.sum(x**2) if CONFIG["loss"] == "l2" else np.sum(x)

    def layers(x):
        for layer in LAYERS:
            x = np.tanh(layer["k"] * x)
        return np.sum(x) * sum(WEIGHTS) * CONFIG.get("extra", 1.0)

    def objects(x):
        return np.sum(STEEL.force(x) + FOAM.force(x)) * FROZEN.gain

    def by_class(x):
        return np.sum(x if Material.law == "linear" else x * x) * Material.density

    def closure(x):
        return np.sum(tripled(scaled(x))) / N

    def defaults(x, grid=GRID):
        return np.sum(x * grid) * CONFIG["scale"]

    def dynamic(x):
        try:
            return np.sum(helper(x * GRID)) / N * CONFIG["scale"]
        finally:
            id(None)  # This has no typed form.
"""

FOLLOWED = {
    "mean": ["GRID = GRID + 1", "GRID[0] = 5.0"],
    "loss": ["CONFIG['scale'] = 3.0", "CONFIG = {**CONFIG, 'scale': 4.0}"],
    "by_text": ["CONFIG['scale'] = 3.0"],
    "layers": ["LAYERS[0]['k'] = 5.0", "WEIGHTS.append(4.0)"],
    "objects": ["STEEL.k = 1.0", "Material.density = 7.0", "FROZEN = Frozen(5.0)"],
    "by_class": ["Material.density = 7.0"],
    "closure": ["scaled = scaler(2.0, np.arange(3.0))"],
    "defaults": ["GRID[:] = 2.0; CONFIG['scale'] = 3.0"],
    "dynamic": ["N = 5; GRID = GRID + 1; CONFIG['scale'] = 3.0", "helper = other"],
}
RAISED = {
    "mean": [
        "N = 5; GRID = GRID + 1",
        "KIND = 'plain'",
        "POWERS = (1, 3)",
        "settings.RATE = 2.0",
        "helper = other",
        "helper.__defaults__ = (3,)",
    ],
    "loss": [
        "CONFIG.update(loss='l1', scale=3.0)",
        "CONFIG['act'] = np.sin",
        "CONFIG['on'] = False",
        "CONFIG['bias'] = 1.0",
    ],
    "by_text": ["CONFIG['loss'] = 'l1'"],
    "layers": ["LAYERS.append({'k': 3.0})", "LAYERS.pop()", "CONFIG['extra'] = 2.0"],
    "objects": [
        "STEEL.density = 1.0",
        "STEEL.mode = Mode.SLOW",
        "STEEL = Soft()",
        "Soft.force = Material.force",
        "Material.force = other",
        "STEEL.force = np.sin",
    ],
    "by_class": ["Material.law = 'square'"],
    "closure": ["scaled = scaler(3.0, np.ones(3))", "tripled = functools.partial(np.add, 3.0)"],
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_change_is_followed_or_raises(project, name):
    project.write("RATE = 0.5", "settings.py")
    project.compile(MODEL, "--function", name)
    for change in "pass", *FOLLOWED[name], *RAISED.get(name, ()):
        project.forget()
        compiled = project.load("out.py")
        model, derivative = compiled.model, getattr(compiled, f"{name}_value_and_grad")
        derivative(X)
        exec(change, vars(model))
        if change in RAISED.get(name, ()):
            with pytest.raises(RuntimeError, match="has changed .* compile it again"):
                derivative(X)
        else:
            assert derivative(X)[0] == pytest.approx(getattr(model, name)(X)), change


@pytest.mark.parametrize(
    "old, new, is_stale",
    [("= 3, ", "= 4, ", True), ("x**power", "x * power", True), ("**power", "**power  # !", False)],
)
def test_an_edit_of_the_file(project, old, new, is_stale):
    project.write("RATE = 0.5", "settings.py")
    compiled, _ = project.compile(MODEL, "--function", "mean")
    before = compiled.mean_grad(2.0)
    project.write(MODEL.replace(old, new))
    project.forget()
    if is_stale:
        with pytest.raises(RuntimeError, match=r"model\.(N|helper) has changed"):
            project.load("out.py").mean_grad(2.0)
    else:
        assert project.load("out.py").mean_grad(2.0) == before


def test_a_default_that_holds_data(project):
    text = """
        OPTIONS = {"gain": 2.0, "steps": [lambda v: 2 * v, lambda v: 3 * v], "kind": "plain"}
        def f(x, options=OPTIONS):
            return options["gain"] * options["steps"][0](x) * (options["kind"] == "plain")
    """
    compiled, model = project.compile(text)
    model.OPTIONS["gain"] = 3.0
    assert compiled.f_grad(1.0) == 6.0
    for change in {"kind": "none"}, {"kind": "plain", "steps": model.OPTIONS["steps"][::-1]}:
        model.OPTIONS.update(change)
        with pytest.raises(TypeError, match="not as the code assumes"):
            compiled.f_grad(1.0)


def test_an_argument_may_not_be_an_object_that_is_also_written_as_a_global(project):
    text = """
        class Box:
            def __init__(self, k: float):
                self.k = k
        BOX = Box(1.0)
        def f(x: float, box: Box):
            BOX.k = 5.0
            return x * box.k
    """
    compiled, model = project.compile(text)
    assert compiled.f_grad(1.0, model.Box(2.0)) == 2.0
    with pytest.raises(TypeError, match="not as the code assumes"):
        compiled.f_grad(1.0, model.BOX)


def test_a_function_that_reads_no_data_stays_as_it_was_compiled(project):
    text = """
        import dataclasses
        SCALE, GRID = 2.0, np.ones(3)
        @dataclasses.dataclass
        class State:
            x: float
            v: float = 1.0
        def pure(x): return SCALE * State(x).x * State(x).v
        def reads(x): return SCALE * np.sum(GRID * x)
    """
    compiled, model = project.compile(text)
    model.SCALE = 5.0
    assert compiled.pure_grad(1.0) == 2.0
    project.compile(text, "--function", "pure")
    assert project.result.err == ""
