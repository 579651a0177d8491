"""The normal forms on which the specializer relies."""

import operator

from adcompiler import frontend
from adcompiler.ir import surface as s

LIMIT = 1.0


def body_of(function):
    return frontend.lower_function(function).body


def test_statements_after_an_early_exit_move_into_the_other_arm():
    def f(x):
        """Dropped."""
        if x < 0:
            return 0
        elif x > 9:
            return 9
        y: float = x
        return y

    (outer,) = body_of(f)
    (inner,) = outer.otherwise
    assert [type(statement) for statement in inner.otherwise] == [s.Assign, s.Return]


def test_statements_after_a_raise_stay_where_they_are():
    def f(x):
        if x < 0:
            raise ValueError
        return x

    assert [type(statement) for statement in body_of(f)] == [s.If, s.Return]


def test_negation_and_negative_literals():
    (returned,) = body_of(lambda x: (not x, -2.5, -x))
    negation, literal, negative = returned.value.items
    assert (negation.function, negative.function) == (operator.not_, operator.neg)
    assert literal.value == -2.5


def test_private_names_and_super():
    class _Model:
        def f(self):
            __scale = self.__scale
            return super().f(__scale, self.__dunder__)

    assign, returned = body_of(_Model.f)
    assert assign.targets[0].name == assign.value.name == "_Model__scale"
    assert [name.name for name in returned.value.callee.owner.args] == ["__class__", "self"]
    assert returned.value.args[1].name == "__dunder__"


def test_local_names():
    total = 0

    def f(x, *rest, flag):
        global LIMIT
        nonlocal total
        import math as maths

        LIMIT = total = [last := item for item in rest]
        return maths, last

    assert frontend.lower_function(f).local_names == {"x", "rest", "flag", "maths", "last"}


def test_an_f_string_is_a_template():
    (returned,) = body_of(lambda x, n: f"{{{x!r:>{n}}}} {n}")
    assert returned.value.template.format("a", 5, 7) == "{  'a'} 7"


def test_asynchronous_code_is_unsupported():
    async def f(x):
        return x

    (statement,) = body_of(f)
    assert isinstance(statement.value, s.Unsupported)
