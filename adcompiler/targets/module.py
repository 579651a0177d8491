"""What a target produces."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from adcompiler.compiling import cached_property
from adcompiler.errors import Origin
from adcompiler.originals import original
from adcompiler.targets.tracebacks import Listing


class Module:
    """Generated source, which is run only when its functions are asked for.

    ``bound`` holds the objects that the text names but cannot import. Without any, the text runs
    by itself.
    """

    def __init__(
        self,
        source: str,
        exports: Sequence[str],
        origins: Mapping[int, Origin],
        bound: Mapping[str, Any],
    ) -> None:
        self.source, self.exports, self.origins, self.bound = source, exports, origins, bound
        # What a native target had to leave in Python, and why.
        self.interpreted: list[tuple[Origin, str]] = []
        self.has_kernels = False
        # Globals that the text uses if they are there, and can do without.
        self.supplied: Mapping[str, Any] = {}

    @cached_property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        listing = Listing(self.exports[0], self.source, self.origins)
        # The functions hold their globals, and so keep their text visible for as long as they live.
        # They get no ``__name__``, or Numba would look for them in a module that does not exist.
        namespace = {"__listing__": listing, **self.supplied, **self.bound}
        exec(listing.compile(), namespace)
        namespace.update({name: original(value) for name, value in namespace.items()})
        return tuple(namespace[name] for name in self.exports)
