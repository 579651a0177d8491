"""``scipy.fft`` and ``scipy.fftpack``."""

from scipy import fft, fftpack

NAMESPACE = dict(fft=fft, fftpack=fftpack)

EXAMPLES = """
fft.fft(A, 5, 0); fft.ifft(v, norm="ortho", workers=2); fft.rfft(A); fft.irfft(A, 5); fft.hfft(v)
fft.ihfft(v); fft.fft2(T); fft.ifft2(A, (2, 5)); fft.rfft2(A); fft.irfft2(A); fft.hfft2(A)
fft.ihfft2(A); fft.fftn(T, (2, 3)); fft.ifftn(T, axes=1); fft.rfftn(T); fft.irfftn(T, (4, 5))
fft.hfftn(T); fft.ihfftn(T, norm="forward"); fft.fftshift(A); fft.ifftshift(A, 0); fft.fftfreq(n)
fft.rfftfreq(n, 0.5); fft.next_fast_len(n); fft.prev_fast_len(n)

fft.dct(A); fft.dct(v, 1, 6); fft.dct(A, 3, 2, 0, "forward"); fft.dct(v, 4, workers=1)
fft.dct(v, 1, norm="ortho"); fft.dct(v, orthogonalize=True); fft.idct(v); fft.idct(v, 1)
fft.idct(v, 3, norm="ortho", orthogonalize=False); fft.dst(v); fft.dst(v, 1); fft.dst(v, 3)
fft.idst(A, 2, axis=0); fft.idst(v, 3, norm="ortho"); fft.dctn(A, norm="ortho")
fft.idctn(T, 2, (2, 5)); fft.dstn(A, 1); fft.idstn(T, axes=(0, 2))

fftpack.fft(v); fftpack.ifft(A, 2, 0); fftpack.fft2(A); fftpack.ifft2(A); fftpack.fftn(A, (2, 5))
fftpack.ifftn(A); fftpack.dct(v); fftpack.idct(v); fftpack.dst(v, 1); fftpack.idst(v, norm="ortho")
fftpack.dctn(A); fftpack.idctn(A, 3); fftpack.dstn(A, axes=0); fftpack.idstn(A)
"""

NEEDS = {"scipy>=1.14": "prev_fast_len"}

# These get every check, and stand for the others.
SAMPLE = r"fft\.r?fft\(|fft\.dct\(A|fft\.idst\(A"

EXCEPTIONS = {
    "repetitive": f"^(?!.*({SAMPLE}))",
}
