"""``np.polynomial`` and ``poly1d``, most of which is compiled through NumPy's own Python."""

from numpy import polynomial
from numpy.polynomial import polyutils

FAMILIES = dict(
    poly=(polynomial.polynomial, "Polynomial"),
    cheb=(polynomial.chebyshev, "Chebyshev"),
    leg=(polynomial.legendre, "Legendre"),
    lag=(polynomial.laguerre, "Laguerre"),
    herm=(polynomial.hermite, "Hermite"),
    herme=(polynomial.hermite_e, "HermiteE"),
)
NAMESPACE = dict(polyutils=polyutils)
for module, _ in FAMILIES.values():
    NAMESPACE |= {name: getattr(module, name) for name in module.__all__}

# In these, @ stands for the prefix of a family and $ for its class.
OF_EACH_FAMILY = """
@val(y, v); @val2d(y, u, A); @val3d(s, t, r, T); @grid2d(y, u, A); @grid3d(y, s, u, T); @der(v)
@vander(y, 3); @vander2d(y, u, [1, 2]); @vander3d(y, u, y, [1, 1, 1]); @int(u, 2, [s, t], r)
@add(u, v); @sub(u, v); @mul(u, v); @mulx(u); @div(v, u); @pow(u, 2); @line(s, t); @trim(v, 0.1)
@fit(knots, v, 2, w=w * w); @fromroots(u); @roots(v); @companion(v); $(v, [-s, t])(y)
"""
OF_THE_OTHERS = "@2poly(v); poly2@(v); @weight(y); @gauss(3)[0] * s"

EXAMPLES = """
polyval(s, [1, t, r]); np.polyfit(u[:2], y[:2], 2)
polyval(x, A, tensor=False); polyvalfromroots(y, v); polyder(A, 2, s, 1)
chebpts1(3) * s; chebpts2(3) * s; chebinterpolate(np.power, 2, (2,)) * s; legval(s, A)
legval(y, [s]); chebinterpolate(lambda at: np.exp(s * at), 3); chebval(y, [s, t])
polyfit(knots, B, [0, 2])
Polynomial.fit(knots, v, 2).convert().coef; (Polynomial(u) * Polynomial(v) - s).coef
Chebyshev(v).deriv()(y); Legendre(u).integ(lbnd=s)(t); Polynomial(v).roots(); (Hermite(u) ** 2)(s)
Polynomial.fromroots(u).coef; Chebyshev(u).convert(kind=Polynomial).coef
Polynomial(u)(Polynomial(y)).coef; (Polynomial(v) // Polynomial(u)).coef
Laguerre(v).cutdeg(2).linspace(3); (s / 2 * Polynomial(u) / t).coef; polyutils.as_series([u, [s]])
polyutils.getdomain(v); polyutils.mapdomain(y, [s, t], [0, r])
polyutils.mapparms([s, t], [0, r]); polyutils.trimcoef(np.append(v, 0))
polyutils.trimseq(np.append(v, 0)); np.poly(u); np.poly(M); np.poly1d(v)(y)
(np.poly1d(u) * np.poly1d(v) + s).coeffs; np.poly1d(v).roots; np.poly1d(v).deriv()(s)
np.poly1d(u).integ(k=t)(s); np.poly1d(u, True).c; (np.poly1d(u) ** 2).c
(np.poly1d(v) / np.poly1d(u))[1].c; np.polyval(np.poly1d(u), y); np.polyint(u, 2, [s, t])
np.polyfit(knots, v, 1, w=w * w); np.polyfit(knots, v, 1, cov=True)
np.polyfit(u, y, 1, full=True)[:2]
np.polyval(u, np.poly1d(y)).c
"""
for prefix, (_, kind) in FAMILIES.items():
    calls = OF_EACH_FAMILY + ("" if prefix == "poly" else OF_THE_OTHERS)
    EXAMPLES += calls.replace("@", prefix).replace("$", kind)

# Most of the functions are NumPy's own loops over the same few operations.
TYPED = r"(poly|cheb|leg|lag|herme?)(val|vander|line|weight|gauss)\(|np.poly(int|fit.*w=)"
DISTINCT = r"\w+val\(y, v|legval|np.poly(int|fit.*w=|\(u|1d\(v\)\()|poly(der|mul|roots|vander)\("
EXCEPTIONS = {
    "dynamic": f"^(?!{TYPED})",
    "repetitive": rf"^(?!{DISTINCT}|Polynomial\(v,|polyutils.trimseq)",
    "odd_when_empty": "",
}
