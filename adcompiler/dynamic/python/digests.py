"""The bytes of active arrays, and their hashes.

A hash needs no derivative, but is nearly always the key of a cache, which may hold a result from
before the call. No test of such a key could be recognized for sure, since a hash is an ordinary
integer or string. So making one counts as a cache hit (``escapes/cache_hits.py``): the call is made
a second time, in which each hash is salted, and so finds nothing.
"""

from __future__ import annotations

import binascii
import hashlib
import itertools
import zlib
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.core.sealed import Bits
from adcompiler.specialize.core.resolution import DECLINED, Step, handles

_HASHERS = [getattr(hashlib, name) for name in sorted(hashlib.algorithms_guaranteed)]
_UPDATES = {type(hasher(usedforsecurity=False)).update for hasher in _HASHERS}
_salts = itertools.count()


@handles(np.ndarray.tobytes)
def _to_bytes(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    return Bits(method(*args, **kwargs)) if args and ledger.is_active(args[0]) else DECLINED


@handles(*_HASHERS, *_UPDATES, hashlib.new, zlib.crc32, zlib.adler32, binascii.crc32)
def call_hash(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    places = [at for at, x in enumerate(args) if type(x) is Bits or ledger.is_active(x)]
    if len(places) != 1:
        return DECLINED
    (at,) = places
    data, origin, hits = args[at], located("", "").origin, ledger.run_state.cache_hits
    if hits is not None and origin is not None and hits.is_to_miss(ledger, origin):
        data = b"%b %d" % (data, next(_salts))
    return function(*args[:at], data, *args[at + 1 :], **kwargs)


@handles(hash, step=Step.CHECK)
def _hash_of_bits(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    is_bits = len(args) == 1 and type(args[0]) is Bits
    return call_hash(ledger, bytes.__hash__, args, kwargs) if is_bits else DECLINED
