"""The public functions that take or give floats and have no derivative here, with the reasons.

They are listed by name, since not every version of a library has them all.
"""

import sys
from typing import Any

from adcompiler_rules.registry import key_of

_REASONS = {
    "it gives away the bits of floats, which no derivative can follow": """
        ndarray.byteswap ndarray.ctypes ndarray.data ndarray.dump ndarray.dumps ndarray.getfield
        ndarray.setfield ndarray.tostring frombuffer from_dlpack
    """,
    "it gives away the bits of floats, which may only be hashed or compared": "ndarray.tobytes",
    "it writes to a file, from which the values would come back as constants; call it inside "
    "`with adcompiler.ignore():`": "ndarray.tofile save savetxt savez savez_compressed",
    "it makes an array that lives in a file, or holds records": "memmap recarray",
    "it changes the size of an array in place; use np.resize": "ndarray.resize",
    "it reaches memory outside the array; keep a name for the viewed array": "ndarray.base",
    "it takes elements from several levels of a loop at once; use plain loops": "nested_iters",
    "its operands are of two kinds; store np.ldexp of the elements instead": "ldexp.at",
}

UNSUPPORTED = {
    f"numpy.{name}": reason for reason, names in _REASONS.items() for name in names.split()
}


def find(name: str) -> Any:
    """What a dotted name stands for, if its library is imported and has it."""
    root, *path = name.split(".")
    found: Any = sys.modules.get(root)
    for part in path:
        found = getattr(found, part, None)
    return found


def reason_for(function: Any) -> str | None:
    """Why a library function has no derivative, if it is known not to."""
    if (key := key_of(function)) is None:
        return None
    reasons = (reason for name, reason in UNSUPPORTED.items() if key_of(find(name)) == key)
    return next(reasons, None)
