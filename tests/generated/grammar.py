"""The language of generated programs, as templates grouped by theme.

A template's holes name the kinds of phrase that fill them:

    $S $V $M    a scalar, vector or matrix variable     $i  an index       $c  a condition
    $s $v $m    an expression of that sort              $p  a place: a vector that can be written
    $k          a new loop counter                      $do a simple statement
    $block      statements                              $body statements inside that loop
    $step       a part of a long loop's step

``s0``, ``v0`` and ``m0`` are the expressions that may end a branch of the tree, and ``flow`` holds
the compound statements. Every vector has length 4 and every matrix is 4 by 4, so any phrase fits
any hole. Products are squashed to keep values near 1, and floats are compared only with constants
that no computation gives, so that finite differences are rarely near a kink.
"""

# A program always has the first theme, and a few of the others, which then meet often.
THEMES = {
    "core": {
        "S": ["s", "t"],
        "V": ["x", "y"],
        "M": ["m"],
        "i": ["0", "1", "2", "3", "-1", "n", "n"],
        "c": ["n > 1", "$i > 1", "$i % 2 == 0", "$i == n", "n and $i < 2", "$S > 0.123"],
        "p": ["$V", "$V", "$V"],
        "s0": ["$S", "$S", "$V[$i]", "0.7"],
        "v0": ["$V", "$V", "$p"],
        "m0": ["$M"],
        "s": [
            *("($s + $s)", "($s - $s)", "np.tanh($s * $s)", "math.sin($s)", "($s if $c else $s)"),
            *("($s / (2.0 + $S ** 2))", "np.sin(np.sum($v))", "np.sin($v @ $v)"),
        ],
        "v": ["($v + $v)", "($v - $s)", "np.tanh($v * $v)", "np.sin($s * $v)", "(-$v)"],
        "m": ["np.sin($m + $v)", "(0.5 * $m)"],
        "do": [
            *("$S = $s", "$S += $s", "$V = $v", "$V = $v", "$V += $v", "$p[$i] = $s"),
            "total += $s",
        ],
        "flow": [
            "if $c:\n$block",
            "if $c:\n$block\nelse:\n$block",
            "for $k in range(n):\n$body",
            "for $k in range(3):\n$body",
        ],
    },
    "loops": {
        "c": ["not ($i < 1 or $V[$i] < -0.321)", "0 < $i <= n"],
        "s": ["first_past($v, $i)"],
        "flow": [
            "if $c:\n$block\nelif $c:\n$block\nelse:\n$block",
            "for $k in range(3, $i % 4, -1):\n$body",
            "for $k in range(n):\n$body\nelse:\n$block",
            "for $k in reversed(range(0, 4, 2)):\n$body",
            "for $k in (2, 0):\n$body",
            "for $k, $S in enumerate($p):\n$body",
            "for $k, $S in zip(range(n), $p):\n$body",
            "$k = -1\nwhile $k < n:\n    $k += 1\n$body",
            "$k = n\nwhile $k > 0:\n    $k -= 1\n$body\nelse:\n$block",
            "$k = 0\nwhile True:\n    $k += 1\n    if $k > n:\n        break\n$body",
        ],
    },
    "views": {
        "p": ["$p[::-1]", "$p[:]", "$p.reshape(2, 2).ravel()", "$p[None, :][0]", "$p[...]"],
        "do": [
            *("$V = $p", "$V = $p", "$p[1:][::2][1] = $s", "$p.reshape(2, 2).T[0] += $s"),
            *("$p[::-1][1:3] *= np.cos($s)", "$p.reshape(2, -1)[:, 1] = $v[:2]"),
        ],
        "v": ["$v.copy()", "np.flip($v)", "np.asarray($v)", "np.array($v)", "($v + $V[:1])"],
    },
    "matrices": {
        "M": ["w"],
        "p": ["$M[$i]", "$M[:, $i]", "$M.T[$i]", "$M[::-1][$i]", "$M.reshape(-1)[::5]"],
        "s0": ["$M[$i, $i]", "$M[$i][$i]"],
        "m0": ["$M.T", "$M[::-1]"],
        "s": ["np.mean($m)", "np.trace($m)"],
        "v": ["np.sin($m @ $v)", "np.sin($v @ $m)", "$m.mean(axis=0)", "np.diag($m).copy()"],
        "m": [
            *("np.tanh($m @ $m)", "np.sin($v[:, None] * $v)", "$m.copy()"),
            "np.stack([$v, $V, $V, WEIGHTS])",
            "np.sin($m.reshape(4, 2, 2) @ $M[:2, 1:3]).reshape(4, 4)",
        ],
        "do": [
            *("$M = $m", "$M = $m", "$M[$i] = $v", "$M[:, $i] -= $v", "$M[$i, $i] = $s"),
            *("$M += $M.T", "$M[1:, :2] = $m[:3, 2:]", "$M.reshape(-1)[$i] = $s"),
            *("$M[[0, 2]] = $m[[2, 0]]", "$M[ORDER, ORDER] += $v", "np.fill_diagonal($M, $s)"),
        ],
        "flow": ["for $k, $V in enumerate($M):\n$body"],
    },
    "stores": {
        "v": ["$V[ORDER]", "$v[[1, 1, 3, 0]]", "np.where(MASK, $v, $s)"],
        "s": ["$v[MASK].sum()", "np.sum($p[$i:])"],
        "do": [
            *("$p[$i] += $s", "$p[$i] *= np.cos($s)", "$p[:] = $s", "$p[:] = $v", "$p[:n] = $s"),
            *("$p[1:] = $p[:-1]", "$p[:2] += $p[1:3]", "$p[::2] = $v[1::2]", "$p[ORDER] = $v"),
            *("$p[ORDER] += $v", "$p[[1, 3, 1]] = $s", "$p[MASK] = $s", "$p[MASK] -= $v[MASK]"),
            *("$p[$V > 0.123] *= 0.5", "$p[$i], $p[$i] = $s, $s", "$S = $p[$i] = $s"),
        ],
    },
    "in place": {
        "v": ["np.sin($v, out=$p)", "np.add($v, $s, out=$p)"],
        "do": [
            *("$V -= $s", "$V *= np.cos($v)", "$V /= 2.0 + np.sin($v)", "$V += $p"),
            *("np.cos($v, out=$p)", "np.multiply($p, np.sin($v), out=$p)", "$p.fill($s)"),
            *("np.subtract($v, $v, out=$p, where=MASK)", "np.cumsum(0.4 * $v, out=$p)"),
            *("np.add.at($p, ORDER, $v)", "np.subtract.at($p, [0, 0, 2], $s)", "$p.sort()"),
            *("np.multiply.at($p, ORDER, np.cos($v))", "np.copyto($p, $v)"),
            "np.put($p, [3, 0], $s)",
        ],
    },
    "swaps": {
        "V": ["z"],
        "p": ["($V if $c else $p)", "pick($V, $p, $c)"],
        "do": ["x, y = y, x", "x, y, z = y, z, x", "s, t = t, $s", "$V, $V = $v, $V", "$V = $V"],
    },
    "constant buffers": {
        "V": ["buffer"],
        "p": ["SCRATCH"],
        "v": ["np.zeros(4)", "np.ones_like($v)", "(WEIGHTS * $v)", "np.full(4, $s)"],
        "do": ["$V = np.zeros(4)", "$V = WEIGHTS.copy()", "$p[:] = WEIGHTS", "$S = 0.25"],
    },
    "library": {
        "s": [
            *("max($s, $s)", "abs($s - 0.123)", "float($s)", "np.max($v)", "np.prod(np.cos($v))"),
            *("np.linalg.norm($v + WEIGHTS)", "math.exp(-$S * $S)", "$V[np.argmin($V)]"),
        ],
        "v": [
            *("(np.cumsum($v) / 2)", "np.maximum($v, 0.123)", "np.roll($v, $i)", "np.sort($v)"),
            *("np.array([$s, $s, 1.0, $S])", "np.concatenate([$v[2:], $V[:2]])"),
            *("np.clip($v, -0.321, 0.456)", "np.log(1.5 + np.sin($v))", "(np.cos($v) ** 3)"),
        ],
    },
    "complex numbers": {
        "s0": ["wave[$i].imag"],
        "s": ["abs($s + 1j)", "(complex($s, $S) / (2j + $S)).real"],
        "v": ["np.abs(wave + 3.0)", "(wave * wave.conj()[::-1]).imag"],
        "do": [
            *("wave *= np.exp(1j * $v)", "wave[$i] += complex($s, 0.5)", "$p[:] = wave.real"),
            "wave = (wave + $v) / (2.0 + 1j * $s)",
        ],
    },
    "lists": {
        "s0": ["items[-1]", "items[0]", "items[$i % len(items)]"],
        "p": ["rows[-1]", "rows[0]", "rows[$i % len(rows)]"],
        "c": ["len(items) > 2"],
        "s": ["np.sin(sum(items))", "(items.pop() if len(items) > 2 else $s)"],
        "v": ["np.sin(sum(rows))", "np.mean(np.array(rows), axis=0)"],
        "do": [
            *("items.append($s)", "items.append($s)", "items[0] = $s", "items[-1] += $s"),
            *("rows.append($v)", "rows.append($p)", "rows[0] = $v", "rows[-1] += $v"),
            *("items.reverse()", "items.insert(0, $s)", "items += [$s, $S]", "items = items[-2:]"),
            "items[0], items[1] = items[1], items[0]",
        ],
        "flow": ["for $k, $S in enumerate(items[:3]):\n$body"],
    },
    "dicts and tuples": {
        "s0": ["table['size']", "pair[0]", "table.get('extra', 0.2)"],
        "p": ["table['data']", "pair[1]"],
        "c": ["'extra' in table"],
        "do": [
            *("table['size'] = $s", "table['size'] += $s", "table['data'] = $v"),
            *("table['data'] *= np.cos($s)", "table['extra'] = $s", "table.update(size=$s)"),
            *("table = {**table, 'data': $v}", "pair = ($s, $v)", "$S, $V = pair"),
            "$S, *_, $S = $p",
        ],
    },
    "records": {
        "s0": ["box.size", "named.size"],
        "p": ["box.data", "box.mirrored", "named.data"],
        "s": ["box.grow($s)"],
        "do": [
            *("box.size = $s", "box.size -= $s", "box.data = $v", "box.data += $v"),
            *("box = Box($s, $v)", "box.grow($s)", "named = named._replace(size=$s)"),
            "named = Pair($s, $v)",
        ],
    },
    "comprehensions": {
        "s": [
            *("np.sin(sum(e * $s for e in $V))", "sum([$V[j] * $S for j in range(n)])"),
            *("sum(e for e in $V if e > 0.123)", "{j: $S + j for j in range(4)}[$i % 4]"),
        ],
        "v": [
            "np.array([math.sin(e + $S) for e in $v])",
            "np.array([a * math.cos(b) for a, b in zip($V, $p)])",
            "np.array([$V[j] - $V[j - 1] for j in range(4)])",
        ],
    },
    "accumulators": {
        "s": ["np.sum(gathered)", "np.sin(np.mean(gathered))"],
        "v": ["(gathered + $v)"],
        "do": [
            *("gathered += $v", "gathered += $v", "gathered = gathered + $v", "gathered -= $s"),
            "gathered = 0.5 * gathered + $p",
        ],
    },
    "calls": {
        "p": ["halved($p)"],
        "s": ["damp($p, $v)", "score($v)"],
        "do": ["damp($p, $p)", "exchange($p, $p)", "exchange($p, at=$i, second=$p)"],
    },
    # The functions ``helper`` and ``inner`` are generated too.
    "helper": {
        "s": ["helper($s, $p, $p, $i)"],
        "do": ["helper($s, $p, $v, $i)", "$S = helper($s, $p, $p, n)"] * 2,
    },
    "closure": {
        "s": ["inner($s)", "(lambda e: np.sin(e * $S))($s)"],
        "do": ["inner($s)", "total += inner($s)"] * 2,
    },
    "errors": {
        "s": ["withdraw($p, $i)", "(float($s) / (n - 1))", "math.sqrt(n - 0.5 + 0.1 * np.sin($S))"],
        "do": [
            *("$p[n + 1] = $s", "$S = $V[$i + n]", "$V[1:] += $V[:n]", "assert n != 2, 'two'"),
            "$S += $V[:n].max()",
        ],
        "flow": ["if $i == n:\n    $do\n    raise ShortfallError('stopped')"],
    },
    "handlers": {
        "s": ["withdraw($p, $i)"],
        "do": ["$p[n + 1] = $s", "withdraw($p, n)"],
        "flow": [
            "try:\n$block\nexcept (IndexError, ValueError):\n$block",
            "try:\n$block\n    withdraw($p, n)\nexcept ShortfallError:\n    $do\nelse:\n    $do",
            "try:\n$block\nfinally:\n    $do",
            "try:\n$block\nexcept ValueError:\n    $do\n    raise",
            "with Restoring($p) as $V:\n$block",
            "with shifted($p, $s):\n$block",
            "with suppress(IndexError, ShortfallError):\n$block",
        ],
    },
    # Each of these is an integer on some paths. A store into a vector made of one truncates.
    "joins": {
        "s": [
            *("max(0, $s)", "min($s, 1)", "(2 if $c else $s)", "(max(1, $s) // 2 + $s)"),
            *("sum(max(0, e - 0.123) for e in $V)", "($s if isinstance(max(0, $S), int) else $s)"),
        ],
        "v": [
            *("(COUNTS * max(1, $s))", "np.full(4, max(0, $s))", "np.where(MASK, min($s, 0), 1)"),
            *("np.array([max(0, e - 0.123) for e in $V])", "np.array([1, max(0, $s), 0, total])"),
        ],
        "do": [
            *("$S = max(0, $s)", "total = max(total, $s)", "$V = filled($v, $s)"),
            "$S = np.sin(score(filled(COUNTS * max(1, $s), $s)))",
        ],
    },
    # Two of Python's flags add up to 2, and two of NumPy's to True. No single is computed with.
    "flags and precisions": {
        "c": ["($S > 0.123) + (total > -0.321) > 1", "max(0.2, SINGLES[$i]) > 0.25"],
        "s": [
            *("(0.5 * (($S > 0.123) + ($S > -0.321)))", "($s * (($c) * ($S > -0.321)))"),
            *("sum([$S > 0.123, $S > -0.321], $s)", "(max(float($s), SINGLES[$i]) * WEIGHTS[2])"),
        ],
        "v": [
            "(np.log(np.zeros(4) + max(1e-300, SINGLES[$i])) / 700)",
            "($v * (0.1 if $c else SINGLES[$i]))",
        ],
        "do": ["$S = float($s)", "$S = $V[$i]"],
    },
    "guards": {
        "s": [
            *("(s ** 1.5 if s > 0.123 else $s)", "(math.log(s) if s > 0.123 else $s)", "root(s)"),
            *("root($s)", "(float($s) / (n - 1) if n != 1 else $s)", "(2 ** (n - 2) * $s)"),
            *("($V[n + 2] if n < 2 else $s)", "((n - 2) ** 0.5 if n > 2 else $s)"),
        ],
        "c": ["(s > 0.123 and s ** 0.5 > 0.654)", "(n and 3 // n > 1)"],
        "flow": ["if s > 0.123:\n    $S = s ** 0.5\n$block"],
    },
    "subclasses": {
        "p": ["$p.view(Tagged)", "$p.view(Tagged).view(np.ndarray)"],
        "s": ["np.sin(($v.view(np.matrix) * $V.view(np.matrix).T)[0, 0])"],
        "v": ["np.asarray($v.view(Tagged) * $s)", "np.sin(($v.view(np.matrix) * $M).A1)"],
        "do": ["$V += $v.view(Tagged)", "$M -= np.sin($m).view(np.matrix)"],
    },
    # These two arguments have other classes at each point.
    "other types": {
        "s": ["np.sin(np.dot(factors, $v))", "(factors[$i] * $s / 3)"],
        "v": ["(gain * $v)", "np.array(factors)", "(COUNTS * gain)", "(COUNTS * factors[$i])"],
        "c": ["gain > 0.75", "isinstance(gain, int)"],
        "do": ["$S = np.sin(score(filled(np.array(factors), $s)))", "$V = filled($v, $s)"],
    },
    # A program with one of these two is called twice in a row, and the second call is checked.
    "simulation": {
        "s0": ["PLANT.level"],
        "p": ["PLANT.field"],
        "s": ["PLANT.advance($s)"],
        "c": ["PLANT.level == 0.0"],
        "do": ["PLANT.advance($s)", "PLANT.level = float($s)"],
    },
    "cache": {
        "s": ["CACHE.energy(x)", "CACHE.energy($V)", "CACHE.response(s)", "CACHE.response($s)"],
        "do": ["total += CACHE.energy(x)", "total += CACHE.response(s)"],
    },
    # No differentiated value reaches these lines, and they have no static types.
    "untyped lines": {
        "s0": ["float(SETTINGS['gain'])", "imported_half()", "float(Fraction($i, 4))"],
        "s": [
            *("(len(re.findall('s', WORDS[$i])) / 4)", "($s * float(Decimal('0.25') * 3))"),
            *("((START + timedelta(int($i))).weekday() / 7 * $s)", "VIEW['size']"),
            "(float(SETTINGS['missing']) if n > 3 else $s)",
        ],
        "v": ["np.array(json.loads('[0.5, 1, -0.25, 0]'))", "(VIEW['data'] * $s)"],
        "i": ["(len(re.findall('s', WORDS[n])) % 4)", "((START + timedelta(n)).day % 4)"],
        "c": [
            *("sys.version_info >= (3, 8)", "os.environ.get('NO_SUCH_SWITCH')"),
            *("re.match('s', WORDS[$i])", "(START + timedelta(int($i))).weekday() < 5"),
        ],
        "do": [
            *("total += float(SETTINGS['gain']) * $s", "OPTIONS['gain'] = str($i / 4)"),
            "$V = VIEW['data']",
        ],
    },
    # A guess from one point or one step fails at a later one, perhaps after an effect.
    "late guesses": {
        "s0": ["json.loads(TEXTS[$i])", "MIXED[$i % 4]"],
        "s": [
            *("FUNCTIONS[$i % 4]($s)", "np.sum(np.sin(SHAPES[$i % 4] * $s))"),
            *("($s * json.loads(TEXTS[$i]))", "(0.5 if type(MIXED[$i % 4]) is int else $s)"),
        ],
        "v": ["(SHAPES[$i % 4] * $v)", "FUNCTIONS[$i % 4]($v)", "(COUNTS * MIXED[$i % 4])"],
        "do": [
            *("total += MIXED[$i % 4] * $s", "$V = filled(COUNTS * MIXED[$i % 4], $s) * 0.5"),
            "$S *= MIXED[n]",
        ],
        "flow": [
            "if $i == 1:\n    $S = relayed($s)",
            "if n == 2:\n    $do\n    $S += float(WORDS[$i])",
            "for $k in range(4):\n    $do\n    total += np.sin($S * MIXED[$k])\n$body",
        ],
    },
    "effects": {
        "s0": ["RNG.random()", "DICE.random()"],
        "i": ["(next(OFFICE.tickets) % 4)"],
        "do": [
            *("LOG.append(WORDS[$i])", "STREAM.write(WORDS[$i])", "OFFICE.calls += 1"),
            *("print('at', $i)", "print($i, file=STREAM)", "SCRATCH[$i] += $s"),
            "$S += RNG.normal() * json.loads(TEXTS[$i]) / 4",
        ],
    },
    # A differentiated value is stored under one name, and an untyped line reads it under another.
    "hidden stores": {
        "s0": ["VIEW['size']", "CHAIN['size']", "VIEW['data'][$i]", "get_level()"],
        "s": [
            *("WRAPPED['size']", "statistics.fmean(VIEW['data'])", "vars(SPACE)['size']"),
            *("operator.attrgetter('size')(SPACE)", "Gauge().read()", "RECENT[0]"),
            *("sys.modules['surroundings'].LEVEL", "MappingProxyType({0: $s})[0]"),
            *("heapq.nsmallest(1, RECENT)[0]", "relayed($s)"),
        ],
        "p": ["STORE['data']", "VIEW['data']", "CHAIN['data']", "window['data']"],
        "do": [
            *("STORE['size'] = $s", "STORE['data'] = $v", "STORE['data'][$i] = $s"),
            *("SPACE.size = $s", "Gauge.level = $s", "set_level($s)", "RECENT.append($s)"),
            "window = MappingProxyType({'data': $p})",
        ],
        "flow": [
            "STORE['size'] = $s\n$do\ntotal += np.sin(VIEW['size'] + CHAIN['size'])",
            "STORE['data'][:] = $v\n$do\ntotal += np.sin(score(VIEW['data']))",
            "total += VIEW['size'] * $s\nSTORE['size'] = $s\ntotal += np.sin(WRAPPED['size'])",
        ],
    },
    # The function ``descend`` is generated too, and calls itself.
    "recursion": {
        "s": [
            *("descend($s, $p, $p, $i % 3)", "descend($s, $p, $v, n)", "by_halves($p, 0, 4)"),
            *("up($s, $i)", "shrunk($s)", "TREE.route($s)"),
        ],
        "v": ["smoothed($p, $i)"],
        "do": ["$S = descend($s, $p, $p, n)", "total += descend($s, $V, $v, n)", "smoothed($p, n)"],
    },
    "many calls": {
        "flow": [
            "\n".join(["total += np.sin(helper($S, $V, $p, $i))"] * 8),
            "\n".join(["$S = np.sin(helper($S, $p, $V, n))", "$do"] * 4),
            "\n".join(["damp($p, $V)", "total += first_past($V, $i)"] * 4),
        ],
        "do": ["$S = helper($s, $p, $v, n)"],
    },
    # These get hot, and are vectorized if their steps are independent.
    "long loops": {
        "step": [
            *("total += 0.02 * np.sin(GRID[j] * $s)", "total += 0.02 * max(0, GRID[j] - $s)"),
            *("trace[j] = GRID[j] * $s", "trace[j] += $s", "trace[j] = np.sin(trace[j - 1] + $s)"),
            *("trace[35 - j] = np.sin(trace[j] * $s)", "$p[$i] += 0.02 * GRID[j] * np.sin($s)"),
            *("$V += 0.01 * np.sin(GRID[j] * $v)", "$S = GRID[j] * np.sin($s)"),
            *("items.append(0.02 * np.sin(j + $s))", "if $c:\n    continue"),
            "u = GRID[j] * $s\nif u > 0.123:\n    total += 0.02 * u**0.5\nelse:\n    trace[j] -= u",
            "total += 0.02 * np.sin(score(GRID[j] * $v))",
        ],
        "flow": [
            "for j in range(36):\n    $k = j % 4\n$step",
            "for j in range(35 - n, -1, -1):\n    $k = j // 9\n$step\n$step",
        ],
        "s": ["(sum(np.sin(e * $S + $V[0]) for e in GRID) / 36)"],
    },
    # These wrap if they are negated, multiplied together, or lessened below zero.
    "small integers": {
        "i": ["np.uint8(1)", "np.uint8(3)", "np.int8(-1)", "POWERS[n]"],
        "s": [
            *("(BYTES[$i] * $s / 200)", "(-(np.uint8(200) * $s) / 200)", "($s / np.int8(-128))"),
            *("((BYTES[0] * s + BYTES[2] * s) / 400)", "(BYTES[0] * ($S * BYTES[2]) / 4e4)"),
            *("((s - np.uint16(3) * s) / np.uint64(2))", "(np.sin($s) ** POWERS[$i])"),
            *("((np.int8(100) * $S + np.int8(100) * $S) / 200)", "np.sin(np.uint8(2) - 1.0 * $s)"),
            *("((2.0 + np.sin($s)) ** np.int8(-2))", "(np.uint8(2) ** np.sin($s))"),
        ],
        "v": [
            *("(BYTES * $v / 200)", "(np.sin($v) ** POWERS)", "($v - BYTES * $s / 200)"),
            *("np.roll($v, np.uint8(1))", "$v[POWERS]", "($v / BYTES + $s)"),
            *("(np.outer(BYTES, BYTES * 1.0) @ $v / 1e5)", "np.where(MASK, POWERS, $v)"),
        ],
        "do": ["$V -= POWERS * $s", "$S -= np.uint8(200) * $S / 400", "total -= POWERS @ $v"],
    },
    # The offset keeps a zero from being printed with the sign of its rounding error.
    "output": {"do": ["print('at', $i)", "print(f'{$S + 0.123:.4f}', n, sep=' | ')"]},
}

# Each variable's possible first values, and what it adds to the result. ``None`` stands for an
# argument, which only the outermost function can take.
VARIABLES = {
    "t": (["0.4", "s * s", "x[1]"], "0.3 * t"),
    "y": (["np.cos(x)", "x * s", "x.copy()", "np.ones(4)", None], "0.7 * score(y)"),
    "z": (["x + s", "np.zeros(4)"], "0.4 * score(z)"),
    "buffer": (["np.zeros(4)", None], "0.9 * score(buffer)"),
    "m": (["x[:, None] * WEIGHTS", None, None], "score(WEIGHTS @ m)"),
    "w": (["x[:, None] - x * s", "np.ones((4, 4))"], "0.6 * score(w @ WEIGHTS)"),
    "items": (["[s, x[0]]", "[0.5, 0.25]", None], "0.8 * items[0] - 0.5 * sum(items)"),
    "rows": (["[x * x]", "[x, WEIGHTS.copy()]"], "score(rows[0]) * score(rows[-1])"),
    "table": (["{'size': s, 'data': x + 1.0}", None], "table['size'] * score(table['data'])"),
    "pair": (["(s, x)", "(0.5, x * s)"], "pair[0] * score(pair[1])"),
    "box": (["Box(s, x + 1.0)", "Box(0.5, x)", None], "box.size * score(box.data)"),
    "named": (["Pair(s, x)"], "named.size * score(named.data)"),
    "wave": (["np.exp(1j * x)", "np.zeros(4, complex)"], "(score(wave) * (0.6 + 0.3j)).real"),
    "gathered": (["0", "0.0"], "np.sum(gathered * WEIGHTS)"),
    "gain": (["2", None, None], "0.1 * score(gain * x)"),
    "factors": (["[1, 0.5, 2, 0]", None, None], "0.1 * factors[1]"),
    "trace": (["np.zeros(36)", "GRID * s"], "0.1 * trace @ GRID"),
    "window": (["MappingProxyType({'data': x})"], "0.4 * score(window['data'])"),
    "total": (["0.0", "0"], "0.2 * total"),
}
