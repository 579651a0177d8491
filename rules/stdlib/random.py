"""``random``. Typed code inlines the module's own Python, down to these draws."""

import random
from typing import Any

from adcompiler_rules.numpy.random import draw
from adcompiler_rules.polyfills import Use, polyfill

# No derivative passes through their parameters, which are integers or seeds.
PLAIN_DRAWS = [
    getattr(random.Random, name)
    for name in ("random", "getrandbits", "randrange", "randint", "_randbelow", "seed")
]


@polyfill(random.Random.gauss, use=Use.TYPED)
def gauss(self: random.Random, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    """The generator keeps every second number for the next call, so it must do the drawing."""
    return mu + draw(random.Random.gauss, self) * sigma
