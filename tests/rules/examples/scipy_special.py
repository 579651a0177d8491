"""``scipy.special``."""

from scipy import special

NAMESPACE = dict(special=special)
DEFAULTS_FOR = {"special": special}

EXAMPLES = """
special.logsumexp(T); special.logsumexp(T, axis=1); special.logsumexp([s, t])
special.logsumexp(A, (0, 1), v * v, keepdims=True); special.softmax(A, 1); special.log_softmax(A)
special.logsumexp(A, 1, v, return_sign=True); special.huber(s, v); special.pseudo_huber(s, v)
special.boxcox(3 * x, y - y[0]); special.lambertw(x); special.lambertw(-s / 2, k=-1)
special.exprel(v / 6); special.round(3 * v)

special.fresnel(v); special.sici(x); special.shichi(x); special.expn(i, v * v)
special.ndtri_exp(-x); special.erfcx(80 * x); special.dawsn(80 * v)
special.voigt_profile(30 * x, y, z)

special.polygamma(n, x); special.rgamma(3 * v); special.multigammaln(x + 2, 3)
special.factorial(4 * v); special.factorial(n, exact=True) * s; special.comb(4 + x, 3 * u)
special.comb(x, i, repetition=True); special.comb(5, n, exact=True) * s; special.perm(4 + x, 3 * u)
special.perm(5, n, True) * s; special.zeta(1 + x, y); special.zeta(5 * v - 0.5)
special.zetac(2 + x)

special.gammainc(5 * x, 6 * y); special.betainc(5 * x, 3 * y, z); special.stdtr(5 * x, 3 * v)
special.pdtr(i, s); special.pdtrc(i, s); special.pdtri(i, s); special.bdtr(i, 4, s)
special.bdtrc(i, 4, s); special.bdtri(i, 4, s); special.nbdtr(i, 4, s); special.nbdtrc(i, 4, s)
special.nbdtri(i, 4, s); special.chndtr(40 * x, 1.5, 30 * y); special.chndtrix(x, 3, y)
special.stdtrit(2 + x, y); special.fdtri(2 + x, 3 + y, z)

special.jv(1.5, x); special.yv(n, x); special.jve(1.5, x); special.yve(n, x); special.yn(n, x)
special.kn(n, x); special.iv(0, x); special.kv(0.5, x); special.ive(1.5, v * v); special.i0e(v)
special.i1e(v); special.iv(y, 4 * x); special.kv(3 * v, x); special.kve(n, x)
special.ive(y, 90 * x); special.kve(y, 90 * x); special.hankel1(0.5, x); special.hankel2(n, x)
special.hankel1e(0, x); special.hankel2e(n, x); special.jvp(1, x); special.yvp(1, 1 + x, 2)
special.ivp(1.5, x, n); special.kvp(1, x, 0); special.h1vp(1, x); special.h2vp(0, x, n=2)
special.spherical_jn(i, x); special.spherical_yn(n, 1 + x, True); special.spherical_in(i, x, True)
special.spherical_kn(n, 1 + x); special.airy(3 * v); special.airye(x)

special.ellipk(v / 20); special.ellipe(v / 20); special.ellipk(x); special.ellipe(x)
special.ellipkinc(6 * v, x); special.ellipeinc(6 * v, x); special.ellipj(5 * v, x)
special.ellipj(n, s); special.elliprj(x, y, z, s); special.elliprd(0, x, y)

special.hyp0f1(1.5, v); special.hyp1f1(0.3, n, v); special.hyperu(0.3, 1.4, x)
special.hyp2f1(0.3, 0.5, 1.7, x); special.wright_bessel(0.5, 1.2, x); special.eval_legendre(i, v)
special.eval_gegenbauer(i, 0.7, v); special.eval_chebyt(3 * i - 4, v); special.eval_chebyc(i, v)
special.eval_chebyu(3 * i - 4, v); special.eval_chebys(i, v); special.eval_jacobi(i, 0.5, 1, v)
special.eval_sh_legendre(i, v); special.eval_sh_chebyt(i, v); special.eval_sh_chebyu(i, v)
special.eval_sh_jacobi(i, 2.5, 1.5, v); special.eval_genlaguerre(i, 0.5, v)
special.eval_laguerre(i, v); special.eval_hermite(i, v); special.eval_hermitenorm(i, v)
special.assoc_laguerre(v, 3, k=1); special.lpmv(i - 1, 3, x); special.sph_harm_y(n, i - 1, 3 * v, x)
special.hyp0f1(1 + x, 4 * v); special.hyp1f1(u, 1 + x, 5 * s); special.hyperu(3 * u, x, 1 + y)
special.hyp2f1(u, y, 1 + x, 0.8 * u); special.jv(3 * u, 9 * x); special.yv(3 * u, 9 * x)
special.jve(y, x); special.yve(y, x); special.hankel1(y, x); special.hankel2e(y, x)
special.eval_genlaguerre(i, x, v); special.eval_gegenbauer(i, x, v); special.eval_jacobi(i, x, s, v)
special.roots_legendre(n); special.roots_hermite(n); special.roots_hermitenorm(n)
special.roots_laguerre(n)
"""

NEEDS = {"scipy>=1.15": "sph_harm_y"}

# These get every check, and stand for the others.
SAMPLE = (
    r"logsumexp\(A|softmax\(A, 1|expit|\.erf(cx)?\(|ndtr\(x\)|gammaln\(x\)|betaln|xlogy|\.boxcox\("
    r"|lambertw\(x|gammainc\(|\.kv\(3|\.jv\(|spherical_jn|airy\(|ellipj\(5|\.eval_legendre"
)

EXCEPTIONS = {
    "real": r"logsumexp|soft|psi|digamma|[jyi]ve|airye|zeta|ellipr[dj]|[ik]ve?\(.*[vy],"
    r"|hyp.*[(, ][1u]|[jy]v\(3|hankel.*\(y|eval_.*\(i, x",
    "odd_when_empty": r"logsumexp\(.*(keep|sign)|logsumexp\(T\)",
    "repetitive": f"^(?!.*({SAMPLE}))",
}
