"""The elementwise functions in mpmath, by their names in NumPy, SciPy and ``math``."""

import operator

import mpmath as mp
from mpmath import exp, inf, log, pi, sqrt
from scipy import special


def ndtr(x):
    return mp.erfc(-x / sqrt(2)) / 2


def log_ndtr(x):
    return log(ndtr(x)) if x < 0 else mp.log1p(-ndtr(-x))


def inverse(function, estimate):
    """Newton's method polishes SciPy's answer, until a step changes nothing."""

    def solve(*args):
        *parameters, wanted = args
        x = mp.mpf(estimate(*map(float, args)))
        slope = mp.diff(lambda t: function(*parameters, t), x)
        for _ in range(mp.mp.dps // 8):
            x, last = x - (function(*parameters, x) - wanted) / slope, x
            if x == last:
                break
        return x

    return solve


def boxcox(log_x, power):
    return mp.expm1(power * log_x) / power if power else log_x


def inv_boxcox(y, power):
    return mp.log1p(power * y) / power if power else y


def lower_gamma(a, x):
    return x**a * exp(-x) * mp.rgamma(a + 1) * mp.hyp1f1(1, a + 1, x)


def upper_gamma(a, x):
    return mp.gammainc(a, x, inf, regularized=True) if x > 50 else 1 - lower_gamma(a, x)


def lower_beta(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def upper_beta(a, b, x):
    return lower_beta(b, a, 1 - x)


def student(df, t):
    if abs(t) < 1:
        return 0.5 + mp.sign(t) * lower_beta(0.5, df / 2, t * t / (df + t * t)) / 2
    tail = lower_beta(df / 2, 0.5, df / (df + t * t)) / 2
    return tail if t < 0 else 1 - tail


def wofz(z):
    return exp(-z * z) * mp.erfc(-1j * z)


def spherical(function, sign=1):
    """With ``sign`` for each order, the reflection to negative arguments."""

    def at(n, x):
        if mp.re(x) < 0:
            return sign**n * at(n, -x)
        return sqrt(pi / 2) / sqrt(x) * function(n + 0.5, x) if x else mp.mpf(n == 0)

    return at


def kelvin_slope(function):
    """From the functions of order 1, of which ``function`` takes a sum or a difference."""
    return lambda x: function(x) / sqrt(2)


def legendre(m, v, x):
    """mpmath is quick for a negative order."""
    if m > 0:
        return (-1) ** m * mp.rf(v - m + 1, 2 * m) * legendre(-m, v, x)
    return mp.legenp(v, m, x) if abs(x) != 1 or m == 0 else 0 * x


def elliprj(x, y, z, p):
    """For a negative p the principal value, by Carlson's change to a positive one."""
    if any(mp.im(t) or t < 0 for t in (x, y, z)) or mp.im(p):
        raise ValueError("mpmath would integrate numerically")
    if p >= 0:
        return mp.elliprj(x, y, z, p)
    x, y, z = sorted([x, y, z])
    q = y + (z - y) * (y - x) / (y - p)
    rest = 3 * mp.re(mp.elliprc(x * z / y, p * q / y)) - 3 * mp.elliprf(x, y, z)
    return ((q - y) * mp.elliprj(x, y, z, q) + rest) / (y - p)


def power(x, n):
    return x**n if x or n <= 0 else x * 0


ELEMENTARY = dict(
    divide=operator.truediv,
    truediv=operator.truediv,
    power=power,
    float_power=power,
    pow=power,
    reciprocal=lambda x: 1 / x,
    square=lambda x: x * x,
    cbrt=lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    absolute=abs,
    abs=abs,
    fabs=abs,
    phase=mp.arg,
    angle=mp.arg,
    hypot=lambda *x: mp.norm(x),
    dist=lambda p, q: mp.norm([a - b for a, b in zip(p, q, strict=True)]),
    rect=lambda r, phi: r * mp.expj(phi),
    exp2=lambda x: 2**x,
    log2=lambda x: log(x, 2),
    logaddexp=lambda a, b: max(a, b) + mp.log1p(exp(-abs(a - b))),
    logaddexp2=lambda a, b: max(a, b) + mp.log1p(2 ** -abs(a - b)) / log(2),
    sinc=mp.sincpi,
    lgamma=lambda x: mp.re(mp.loggamma(x)),
    i0=lambda x: mp.besseli(0, x),
    standard_quantile=inverse(ndtr, special.ndtri),
    expit=lambda x: 1 / (1 + exp(-x)),
    log_expit=lambda x: -mp.log1p(exp(-x)),
    logit=lambda p: log(p / (1 - p)),
    softplus=lambda x: mp.log1p(exp(x)),
    xlogy=lambda a, x: a * log(x),
    xlog1py=lambda a, x: a * mp.log1p(x),
    entr=lambda x: -x * log(x),
    rel_entr=lambda p, q: p * log(p / q),
    kl_div=lambda p, q: p * log(p / q) - p + q,
    huber=lambda d, r: r * r / 2 if abs(r) <= d else d * (abs(r) - d / 2),
    pseudo_huber=lambda d, r: r * r / (sqrt(1 + (r / d) ** 2) + 1),
    exp10=lambda x: 10**x,
    powm1=mp.powm1,
    cosm1=lambda x: -2 * mp.sin(x / 2) ** 2,
    sindg=lambda x: mp.sinpi(x / 180),
    cosdg=lambda x: mp.cospi(x / 180),
    tandg=lambda x: mp.sinpi(x / 180) / mp.cospi(x / 180),
    cotdg=lambda x: mp.cospi(x / 180) / mp.sinpi(x / 180),
    **{f"arc{x}": getattr(mp, f"a{x}") for x in "sin cos tan tan2 sinh cosh tanh".split()},
    **{
        name: getattr(mp, name)
        for name in """sqrt exp expm1 log log10 log1p sin cos tan sinh cosh tanh asin acos
        atan atan2 asinh acosh atanh erf erfc gamma""".split()
    },
)

# These take too long at the largest sizes.
SPECIAL = dict(
    exprel=lambda x: mp.expm1(x) / x if x else mp.mpf(1),
    boxcox=lambda x, n: boxcox(log(x), n),
    boxcox1p=lambda x, n: boxcox(mp.log1p(x), n),
    inv_boxcox=lambda y, n: exp(inv_boxcox(y, n)),
    inv_boxcox1p=lambda y, n: mp.expm1(inv_boxcox(y, n)),
    wrightomega=lambda x: mp.lambertw(exp(x), int(mp.ceil((mp.im(x) - pi) / (2 * pi)))),
    lambertw=mp.lambertw,
    spence=lambda z: mp.polylog(2, 1 - z),
    # The error function and the exponential integrals
    erfi=mp.erfi,
    erfcx=lambda x: exp(x * x) * mp.erfc(x),
    erfinv=inverse(mp.erf, special.erfinv),
    erfcinv=inverse(mp.erfc, special.erfcinv),
    dawsn=lambda x: sqrt(pi) / 2 * exp(-x * x) * mp.erfi(x),
    wofz=wofz,
    ndtr=ndtr,
    log_ndtr=log_ndtr,
    ndtri=inverse(ndtr, special.ndtri),
    ndtri_exp=inverse(log_ndtr, special.ndtri_exp),
    voigt_profile=lambda x, s, g: mp.re(wofz((x + 1j * g) / s / sqrt(2))) / s / sqrt(2 * pi),
    fresnel=lambda x: (mp.fresnels(x), mp.fresnelc(x)),
    expi=mp.ei,
    exp1=mp.e1,
    expn=mp.expint,
    sici=lambda x: (mp.si(x), mp.ci(x)),
    shichi=lambda x: (mp.shi(x), mp.chi(x)),
    # Gamma and zeta
    rgamma=mp.rgamma,
    gammaln=ELEMENTARY["lgamma"],
    loggamma=mp.loggamma,
    psi=mp.digamma,
    polygamma=mp.psi,
    beta=mp.beta,
    betaln=lambda a, b: log(abs(mp.beta(a, b))),
    binom=mp.binomial,
    poch=mp.rf,
    zeta=mp.zeta,
    zetac=lambda s: mp.zeta(s, 2),
    # Distributions
    gammainc=lower_gamma,
    gammaincc=upper_gamma,
    gammaincinv=inverse(lower_gamma, special.gammaincinv),
    chdtr=lambda df, x: lower_gamma(df / 2, x / 2),
    chdtrc=lambda df, x: upper_gamma(df / 2, x / 2),
    gdtr=lambda rate, a, x: lower_gamma(a, rate * x),
    gdtrc=lambda rate, a, x: upper_gamma(a, rate * x),
    pdtr=lambda k, m: upper_gamma(k + 1, m),
    pdtrc=lambda k, m: lower_gamma(k + 1, m),
    betainc=lower_beta,
    betaincc=upper_beta,
    betaincinv=inverse(lower_beta, special.betaincinv),
    bdtr=lambda k, n, p: upper_beta(k + 1, n - k, p),
    bdtrc=lambda k, n, p: lower_beta(k + 1, n - k, p),
    nbdtr=lambda k, n, p: lower_beta(n, k + 1, p),
    nbdtrc=lambda k, n, p: upper_beta(n, k + 1, p),
    fdtr=lambda m, n, x: lower_beta(m / 2, n / 2, m * x / (m * x + n)),
    fdtrc=lambda m, n, x: lower_beta(n / 2, m / 2, n / (m * x + n)),
    stdtr=student,
    # Bessel, Airy and Kelvin
    j0=lambda x: mp.besselj(0, x),
    j1=lambda x: mp.besselj(1, x),
    y0=lambda x: mp.bessely(0, x),
    y1=lambda x: mp.bessely(1, x),
    i1=lambda x: mp.besseli(1, x),
    k0=lambda x: mp.besselk(0, x),
    k1=lambda x: mp.besselk(1, x),
    i0e=lambda x: mp.besseli(0, x) * exp(-abs(x)),
    i1e=lambda x: mp.besseli(1, x) * exp(-abs(x)),
    k0e=lambda x: mp.besselk(0, x) * exp(x),
    k1e=lambda x: mp.besselk(1, x) * exp(x),
    jv=mp.besselj,
    yv=mp.bessely,
    yn=mp.bessely,
    iv=mp.besseli,
    kv=mp.besselk,
    kn=mp.besselk,
    jve=mp.besselj,
    yve=mp.bessely,
    ive=lambda v, x: mp.besseli(v, x) * exp(-abs(x)),
    kve=lambda v, x: mp.besselk(v, x) * exp(x),
    hankel1=mp.hankel1,
    hankel2=mp.hankel2,
    hankel1e=lambda v, x: mp.hankel1(v, x) * exp(-1j * x),
    hankel2e=lambda v, x: mp.hankel2(v, x) * exp(1j * x),
    spherical_jn=spherical(mp.besselj, -1),
    spherical_yn=spherical(mp.bessely),
    spherical_in=spherical(mp.besseli, -1),
    spherical_kn=spherical(mp.besselk),
    airy=lambda x: (mp.airyai(x), mp.airyai(x, 1), mp.airybi(x), mp.airybi(x, 1)),
    airye=lambda x: (mp.airyai(x) * exp(2 * x**1.5 / 3),),
    ber=lambda x: mp.ber(0, x),
    bei=lambda x: mp.bei(0, x),
    ker=lambda x: mp.ker(0, x),
    kei=lambda x: mp.kei(0, x),
    berp=kelvin_slope(lambda x: mp.ber(1, x) + mp.bei(1, x)),
    beip=kelvin_slope(lambda x: mp.bei(1, x) - mp.ber(1, x)),
    kerp=kelvin_slope(lambda x: mp.ker(1, x) + mp.kei(1, x)),
    keip=kelvin_slope(lambda x: mp.kei(1, x) - mp.ker(1, x)),
    # Elliptic integrals
    ellipk=mp.ellipk,
    ellipkm1=lambda p: pi / 2 / mp.agm(1, sqrt(p)),
    ellipe=mp.ellipe,
    ellipkinc=mp.ellipf,
    ellipeinc=mp.ellipe,
    ellipj=lambda u, m: tuple(mp.chop(mp.ellipfun(x, u, m)) for x in ("sn", "cn", "dn")),
    elliprc=lambda x, y: mp.re(mp.elliprc(x, y)) if mp.im(x + y) == 0 else mp.elliprc(x, y),
    elliprj=elliprj,
    **{x: getattr(mp, x) for x in "elliprd elliprf elliprg agm".split()},
    # Hypergeometric functions and polynomials
    **{x: getattr(mp, x) for x in "hyp0f1 hyp1f1 hyperu hyp2f1".split()},
    eval_gegenbauer=lambda n, a, x: (
        mp.rf(2 * a, n) / mp.rf(a + 0.5, n) * mp.jacobi(n, a - 0.5, a - 0.5, x)
    ),
    eval_legendre=mp.legendre,
    eval_chebyt=mp.chebyt,
    eval_chebyu=mp.chebyu,
    eval_chebyc=lambda n, x: 2 * mp.chebyt(n, x / 2),
    eval_chebys=lambda n, x: mp.chebyu(n, x / 2),
    eval_jacobi=mp.jacobi,
    eval_sh_legendre=lambda n, x: mp.legendre(n, 2 * x - 1),
    eval_sh_chebyt=lambda n, x: mp.chebyt(n, 2 * x - 1),
    eval_sh_chebyu=lambda n, x: mp.chebyu(n, 2 * x - 1),
    eval_sh_jacobi=lambda n, p, q, x: (
        mp.jacobi(n, p - q, q - 1, 2 * x - 1) / mp.binomial(2 * n + p - 1, n)
    ),
    eval_genlaguerre=mp.laguerre,
    eval_laguerre=lambda n, x: mp.laguerre(n, 0, x),
    eval_hermite=mp.hermite,
    eval_hermitenorm=lambda n, x: mp.hermite(n, x / sqrt(2)) / sqrt(2) ** n,
    lpmv=legendre,
)
