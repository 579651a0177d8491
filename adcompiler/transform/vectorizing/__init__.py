"""Turn a loop whose steps share only sums into whole-array operations. Each step becomes a *lane*.

    for i in range(n):                       rows = a[0:n]
        total += np.sum((a[i] @ b) ** 2)     total += np.sum(np.sum((rows @ b) ** 2, axis=1))

- ``preparing.py`` tidies a loop's body, and ``independence.py`` finds whether its steps are
  independent, and which values differ by step.
- ``lanes.py`` gives each such value a first axis of lanes. ``elementwise.py``, ``indexing.py`` and
  ``structure.py`` have the operations, and ``control.py`` the branches and inner loops.
- ``sizes.py`` estimates from one call whether it would repay, and ``loops.py`` is the driver.
- ``masks.py`` then turns selection by a mask into ``np.where``, for native code.

It runs before differentiation, so the derivative is of whole-array code too.

The result is speculative. It raises wherever the plain loop might raise or warn, and wherever it
might compute something else, as Python's integers do when NumPy's would overflow. The caller must
then make the call again with the plain loop, and so may use this only for a call with no effects.
"""

from adcompiler.transform.vectorizing.loops import Goal, vectorize

__all__ = ["Goal", "vectorize"]
