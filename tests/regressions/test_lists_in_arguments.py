"""A list that is part of an argument keeps what is appended, even if nothing reads it."""

from types import SimpleNamespace

import adcompiler as ad


def test_an_unread_append_to_an_attribute_is_kept():
    def f(x, recorder):
        recorder.log.append(x)
        return x * x

    recorder = SimpleNamespace(log=[0.0])
    ad.grad(f)(1.0, recorder)
    ad.vjp(f, 2.0, recorder)
    ad.jvp(f, (3.0, recorder), (1.0, None))
    assert recorder.log == [0.0, 1.0, 2.0, 3.0]
