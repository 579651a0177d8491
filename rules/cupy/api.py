"""What CuPy has had of NumPy's and SciPy's functions since 14.2, so that printing needs no CuPy.

A bare name is a ufunc. ``make check-cupy`` compares each entry with the real package.
"""

_TABLE = """
[cupy]
abs absolute acos acosh add arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin asinh atan
atan2 atanh bitwise_and bitwise_count bitwise_invert bitwise_left_shift bitwise_not bitwise_or
bitwise_right_shift bitwise_xor cbrt ceil conj conjugate copysign cos cosh deg2rad degrees divide
divmod equal exp exp2 expm1 fabs fix float_power floor floor_divide fmax fmin fmod frexp gcd greater
greater_equal heaviside hypot i0 invert isfinite isinf isnan lcm ldexp left_shift less less_equal
log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or logical_xor maximum
minimum mod modf multiply negative nextafter not_equal positive pow power rad2deg radians reciprocal
remainder right_shift rint sign signbit sin sinc sinh sqrt square subtract tan tanh true_divide
trunc all(a,axis,out,keepdims) allclose(a,b,rtol,atol,equal_nan) amax(a,axis,out,keepdims)
amin(a,axis,out,keepdims) angle(z,deg) any(a,axis,out,keepdims) append(arr,values,axis)
apply_along_axis(func1d,axis,arr,*args,**kwargs) apply_over_axes(func,a,axes)
arange(start,stop,step,dtype) argmax(a,axis,dtype,out,keepdims) argmin(a,axis,dtype,out,keepdims)
argpartition(a,kth,axis) argsort(a,axis,kind) argwhere(a) around(a,decimals,out)
array(obj,dtype,copy,order,subok,ndmin,*,blocking) array_equal(a1,a2,equal_nan) array_equiv(a1,a2)
array_split(ary,indices_or_sections,axis) asanyarray(a,dtype,order,*,copy,blocking)
asarray(a,dtype,order,*,copy,blocking) asarray_chkfinite(a,dtype,order) ascontiguousarray(a,dtype)
asfortranarray(a,dtype) astype(x,dtype,*,copy) atleast_1d(*arys) atleast_2d(*arys) atleast_3d(*arys)
average(a,axis,weights,returned,*,keepdims) bartlett(M) bincount(x,weights,minlength) blackman(M)
broadcast_arrays(*args) broadcast_to(array,shape) can_cast(from_,to,casting)
choose(a,choices,out,mode) clip(a,a_min,a_max,out) column_stack(tup)
common_type(*arrays) compress(condition,a,axis,out)
concat(tup,axis,out,*,dtype,casting) concatenate(tup,axis,out,*,dtype,casting) convolve(a,v,mode)
copy(a,order) copyto(dst,src,casting,where) corrcoef(a,y,rowvar,bias,ddof,*,dtype)
correlate(a,v,mode) count_nonzero(a,axis) cov(a,y,rowvar,bias,ddof,fweights,aweights,*,dtype)
cross(a,b,axisa,axisb,axisc,axis) cumprod(a,axis,dtype,out) cumsum(a,axis,dtype,out)
cumulative_prod(x,*,axis,dtype,out,include_initial)
cumulative_sum(x,*,axis,dtype,out,include_initial) delete(arr,indices,axis) diag(v,k)
diag_indices(n,ndim) diag_indices_from(arr) diagflat(v,k) diagonal(a,offset,axis1,axis2)
diff(a,n,axis,prepend,append) digitize(x,bins,right) dot(a,b,out) dsplit(ary,indices_or_sections)
dstack(tup) ediff1d(arr,to_end,to_begin) einsum(*operands,**kwargs) empty(shape,dtype,order)
empty_like(prototype,dtype,order,subok,shape) expand_dims(a,axis) extract(condition,a)
eye(N,M,k,dtype,order) fill_diagonal(a,val,wrap) flatnonzero(a) flip(a,axis) fliplr(a) flipud(a)
full(shape,fill_value,dtype,order) full_like(a,fill_value,dtype,order,subok,shape)
gradient(f,*varargs,axis,edge_order) hamming(M) hanning(M) histogram(x,bins,range,density,weights)
histogram2d(x,y,bins,range,weights,density) histogramdd(sample,bins,range,weights,density)
hsplit(ary,indices_or_sections) hstack(tup,*,dtype,casting) identity(n,dtype) imag(val)
indices(dimensions,dtype) inner(a,b) interp(x,xp,fp,left,right,period)
intersect1d(arr1,arr2,assume_unique,return_indices) isclose(a,b,rtol,atol,equal_nan) iscomplex(x)
iscomplexobj(x) isfortran(a) isin(element,test_elements,assume_unique,invert) isneginf(x,out)
isposinf(x,out) isreal(x) isrealobj(x) isscalar(element) ix_(*args) kaiser(M,beta) kron(a,b)
lexsort(keys) linspace(start,stop,num,endpoint,retstep,dtype,axis)
logspace(start,stop,num,endpoint,base,dtype,axis) mask_indices(n,mask_func,k)
matmul(*args,axes,axis,keepdims,casting,dtype,signature,order,out) matrix_transpose(x)
max(a,axis,out,keepdims) may_share_memory(a,b,max_work) mean(a,axis,dtype,out,keepdims)
median(a,axis,out,overwrite_input,keepdims) meshgrid(*xi,**kwargs) min(a,axis,out,keepdims)
moveaxis(a,source,destination) nan_to_num(x,copy,nan,posinf,neginf)
nanargmax(a,axis,dtype,out,keepdims) nanargmin(a,axis,dtype,out,keepdims)
nancumprod(a,axis,dtype,out) nancumsum(a,axis,dtype,out) nanmax(a,axis,out,keepdims)
nanmean(a,axis,dtype,out,keepdims) nanmedian(a,axis,out,overwrite_input,keepdims)
nanmin(a,axis,out,keepdims) nanprod(a,axis,dtype,out,keepdims)
nanstd(a,axis,dtype,out,ddof,keepdims) nansum(a,axis,dtype,out,keepdims)
nanvar(a,axis,dtype,out,ddof,keepdims) ndim(a) nonzero(a) ones(shape,dtype,order)
ones_like(a,dtype,order,subok,shape) outer(a,b,out) pad(array,pad_width,mode,**kwargs)
partition(a,kth,axis) percentile(a,q,axis,out,overwrite_input,method,keepdims,*,interpolation)
permute_dims(a,axes) piecewise(x,condlist,funclist) place(arr,mask,vals) poly(seq_of_zeros)
polyadd(a1,a2) polyfit(x,y,deg,rcond,full,w,cov) polymul(a1,a2) polysub(a1,a2) polyval(p,x)
prod(a,axis,dtype,out,keepdims) ptp(a,axis,out,keepdims) put(a,ind,v,mode)
put_along_axis(arr,indices,values,axis) putmask(a,mask,values)
quantile(a,q,axis,out,overwrite_input,method,keepdims,*,interpolation) ravel(a,order)
ravel_multi_index(multi_index,dims,mode,order) real(val) real_if_close(a,tol) repeat(a,repeats,axis)
require(a,dtype,requirements) reshape(a,shape,order,*,copy) resize(a,new_shape)
result_type(*arrays_and_dtypes) roll(a,shift,axis) rollaxis(a,axis,start) roots(p) rot90(a,k,axes)
round(a,decimals,out) row_stack(tup,*,dtype,casting)
searchsorted(a,v,side,sorter) select(condlist,choicelist,default)
setdiff1d(ar1,ar2,assume_unique) setxor1d(ar1,ar2,assume_unique) shape(a)
shares_memory(a,b,max_work) size(a,axis) sort(a,axis,kind) sort_complex(a)
split(ary,indices_or_sections,axis) squeeze(a,axis) stack(tup,axis,out,*,dtype,casting)
std(a,axis,dtype,out,ddof,keepdims) sum(a,axis,dtype,out,keepdims) swapaxes(a,axis1,axis2)
take(a,indices,axis,out) take_along_axis(a,indices,axis) tensordot(a,b,axes) tile(A,reps)
trace(a,offset,axis1,axis2,dtype,out) transpose(a,axes) trapezoid(y,x,dx,axis) tri(N,M,k,dtype)
tril(m,k) tril_indices(n,k,m) tril_indices_from(arr,k) trim_zeros(filt,trim) triu(m,k)
triu_indices(n,k,m) triu_indices_from(arr,k) union1d(arr1,arr2)
unique(ar,return_index,return_inverse,return_counts,axis,*,equal_nan) unique_all(x) unique_counts(x)
unique_inverse(x) unique_values(x) unravel_index(indices,dims,order) unwrap(p,discont,axis,*,period)
vander(x,N,increasing) var(a,axis,dtype,out,ddof,keepdims) vdot(a,b) vsplit(ary,indices_or_sections)
vstack(tup,*,dtype,casting) where(condition,x,y) zeros(shape,dtype,order)
zeros_like(a,dtype,order,subok,shape)

[cupy.linalg]
cholesky(a) cond(x,p) cross(x1,x2,*,axis) det(a) eig(a) eigh(a,UPLO) eigvals(a) eigvalsh(a,UPLO)
inv(a) lstsq(a,b,rcond) matmul(*args,axes,axis,keepdims,casting,dtype,signature,order,out)
matrix_power(M,n) matrix_rank(M,tol) matrix_transpose(a) norm(x,ord,axis,keepdims) pinv(a,rcond)
qr(a,mode) slogdet(a) solve(a,b) svd(a,full_matrices,compute_uv) tensorinv(a,ind)
tensorsolve(a,b,axes)

[cupy.fft]
fft(a,n,axis,norm) fft2(a,s,axes,norm) fftfreq(n,d) fftn(a,s,axes,norm) fftshift(x,axes)
hfft(a,n,axis,norm) ifft(a,n,axis,norm) ifft2(a,s,axes,norm) ifftn(a,s,axes,norm) ifftshift(x,axes)
ihfft(a,n,axis,norm) irfft(a,n,axis,norm) irfft2(a,s,axes,norm) irfftn(a,s,axes,norm)
rfft(a,n,axis,norm) rfft2(a,s,axes,norm) rfftfreq(n,d) rfftn(a,s,axes,norm)

[cupy.lib.stride_tricks]
as_strided(x,shape,strides) sliding_window_view(x,window_shape,axis,*,subok,writeable)

[cupy.polynomial.polynomial]
polycompanion(c) polyval(x,c,tensor) polyvalfromroots(x,r,tensor) polyvander(x,deg)

[cupy.polynomial.polyutils]
as_series(alist,trim) trimcoef(c,tol) trimseq(seq)

[cupyx.scipy.special]
bdtr bdtrc bdtri beta betainc betaincinv betaln binom boxcox boxcox1p cbrt chdtr chdtrc chdtri cosdg
cosm1 cotdg digamma ellipeinc ellipj ellipk ellipkinc ellipkm1 entr erf erfc erfcinv erfcx erfinv
exp1 exp10 exp2 expi expit expm1 expn exprel fdtr fdtrc fdtri gamma gammainc gammaincc gammainccinv
gammaincinv gammaln gammasgn gdtr gdtrc huber i0 i0e i1 i1e inv_boxcox inv_boxcox1p j0 j1 k0 k0e k1
k1e kl_div log1p log_expit log_ndtr loggamma logit lpmv nbdtr nbdtrc nbdtri ndtr ndtri pdtr pdtrc
pdtri poch pseudo_huber psi radian rel_entr rgamma shichi sici sinc sindg tandg wright_bessel
xlog1py xlogy y0 y1 yn zeta zetac lambertw(z,k,tol) log_softmax(x,axis)
logsumexp(a,axis,b,keepdims,return_sign) multigammaln(a,d) polygamma(n,x) round(a,decimals,out)
softmax(x,axis) sph_harm_y(n,m,theta,phi,*,diff_n) spherical_yn(n,z,derivative)

[cupyx.scipy.linalg]
bandwidth(a) block_diag(*arrs) circulant(c) companion(a) convolution_matrix(a,n,mode) dft(n,scale)
expm(a) fiedler(a) fiedler_companion(a) hadamard(n,dtype) hankel(c,r) helmert(n,full) hilbert(n)
khatri_rao(a,b) leslie(f,s) lu(a,permute_l,overwrite_a,check_finite)
lu_factor(a,overwrite_a,check_finite) lu_solve(lu_and_piv,b,trans,overwrite_b,check_finite)
solve_triangular(a,b,trans,lower,unit_diagonal,overwrite_b,check_finite) toeplitz(c,r)

[cupyx.scipy.fft]
dct(x,type,n,axis,norm,overwrite_x) dctn(x,type,s,axes,norm,overwrite_x)
dst(x,type,n,axis,norm,overwrite_x) dstn(x,type,s,axes,norm,overwrite_x)
fft(x,n,axis,norm,overwrite_x,*,plan) fft2(x,s,axes,norm,overwrite_x,*,plan) fftfreq(n,d)
fftn(x,s,axes,norm,overwrite_x,*,plan) fftshift(x,axes) fht(a,dln,mu,offset,bias)
hfft(x,n,axis,norm,overwrite_x,*,plan) hfft2(x,s,axes,norm,overwrite_x,*,plan)
hfftn(x,s,axes,norm,overwrite_x,*,plan) idct(x,type,n,axis,norm,overwrite_x)
idctn(x,type,s,axes,norm,overwrite_x) idst(x,type,n,axis,norm,overwrite_x)
idstn(x,type,s,axes,norm,overwrite_x) ifft(x,n,axis,norm,overwrite_x,*,plan)
ifft2(x,s,axes,norm,overwrite_x,*,plan) ifftn(x,s,axes,norm,overwrite_x,*,plan) ifftshift(x,axes)
ifht(A,dln,mu,offset,bias) ihfft(x,n,axis,norm,overwrite_x,*,plan)
ihfft2(x,s,axes,norm,overwrite_x,*,plan) ihfftn(x,s,axes,norm,overwrite_x,*,plan)
irfft(x,n,axis,norm,overwrite_x,*,plan) irfft2(x,s,axes,norm,overwrite_x,*,plan)
irfftn(x,s,axes,norm,overwrite_x,*,plan) next_fast_len(target,real)
rfft(x,n,axis,norm,overwrite_x,*,plan) rfft2(x,s,axes,norm,overwrite_x,*,plan) rfftfreq(n,d)
rfftn(x,s,axes,norm,overwrite_x,*,plan)

[cupyx.scipy.fftpack]
fft(x,n,axis,overwrite_x,plan) fft2(x,shape,axes,overwrite_x,plan)
fftn(x,shape,axes,overwrite_x,plan) ifft(x,n,axis,overwrite_x,plan)
ifft2(x,shape,axes,overwrite_x,plan) ifftn(x,shape,axes,overwrite_x,plan)

[cupyx.scipy.ndimage]
affine_transform(input,matrix,offset,output_shape,output,order,mode,cval,prefilter,*,texture_memory,
float64_coords) gaussian_gradient_magnitude(input,sigma,output,mode,cval,*,axes,**kwargs)
spline_filter1d(input,order,axis,output,mode)
convolve(input,weights,output,mode,cval,origin,*,axes)
convolve1d(input,weights,axis,output,mode,cval,origin)
correlate(input,weights,output,mode,cval,origin,*,axes)
correlate1d(input,weights,axis,output,mode,cval,origin)
gaussian_filter(input,sigma,order,output,mode,cval,truncate,radius,axes)
gaussian_filter1d(input,sigma,axis,order,output,mode,cval,truncate)
gaussian_laplace(input,sigma,output,mode,cval,*,axes,**kwargs) label(input,structure,output)
laplace(input,output,mode,cval,*,axes)
map_coordinates(input,coordinates,output,order,mode,cval,prefilter)
maximum_filter(input,size,footprint,output,mode,cval,origin,axes)
median_filter(input,size,footprint,output,mode,cval,origin,axes)
minimum_filter(input,size,footprint,output,mode,cval,origin,axes)
prewitt(input,axis,output,mode,cval)
rotate(input,angle,axes,reshape,output,order,mode,cval,prefilter)
shift(input,shift,output,order,mode,cval,prefilter) sobel(input,axis,output,mode,cval)
spline_filter(input,order,output,mode) uniform_filter(input,size,output,mode,cval,origin,axes)
uniform_filter1d(input,size,axis,output,mode,cval,origin)
zoom(input,zoom,output,order,mode,cval,prefilter,*,grid_mode)

[cupyx.scipy.stats]
boxcox_llf(lmb,data) entropy(pk,qk,base,axis) trim_mean(a,proportiontocut,axis)
zmap(scores,compare,axis,ddof,nan_policy) zscore(a,axis,ddof,nan_policy)

[cupyx.scipy.spatial]
distance_matrix(x,y,p)

[cupyx.scipy.spatial.distance]
canberra(u,v) cdist(XA,XB,metric,out,**kwargs) chebyshev(u,v) cityblock(u,v) correlation(u,v)
cosine(u,v) euclidean(u,v) hamming(u,v) jensenshannon(u,v) minkowski(u,v,p)
pdist(X,metric,*,out,**kwargs) russellrao(u,v) sqeuclidean(u,v)

[cupyx.scipy.signal]
choose_conv_method(in1,in2,mode) convolve(in1,in2,mode,method)
convolve2d(in1,in2,mode,boundary,fillvalue) correlate(in1,in2,mode,method)
correlate2d(in1,in2,mode,boundary,fillvalue) correlation_lags(in1_len,in2_len,mode)
detrend(data,axis,type,bp,overwrite_data) fftconvolve(in1,in2,mode,axes)
filtfilt(b,a,x,axis,padtype,padlen,method,irlen) get_window(window,Nx,fftbins) hilbert(x,N,axis)
lfilter(b,a,x,axis,zi) medfilt(volume,kernel_size) oaconvolve(in1,in2,mode,axes)
resample(x,num,t,axis,window,domain) resample_poly(x,up,down,axis,window,padtype,cval)
savgol_coeffs(window_length,polyorder,deriv,delta,pos,use)
savgol_filter(x,window_length,polyorder,deriv,delta,axis,mode,cval) sosfilt(sos,x,axis,zi)
sosfiltfilt(sos,x,axis,padtype,padlen) upfirdn(h,x,up,down,axis,mode,cval)
bilinear(b,a,fs) butter(N,Wn,btype,analog,output,fs) cheby1(N,rp,Wn,btype,analog,output,fs)
cheby2(N,rs,Wn,btype,analog,output,fs) cont2discrete(system,dt,method,alpha)
csd(x,y,fs,window,nperseg,noverlap,nfft,detrend,return_onesided,scaling,axis,average)
decimate(x,q,n,ftype,axis,zero_phase) ellip(N,rp,rs,Wn,btype,analog,output,fs)
firwin(numtaps,cutoff,width,window,pass_zero,scale,fs) freqz(b,a,worN,whole,plot,fs,include_nyquist)
freqz_sos(sos,worN,whole,fs) lsim(system,U,T,X0,interp) sosfreqz(sos,worN,whole,fs)
periodogram(x,fs,window,nfft,detrend,return_onesided,scaling,axis)
stft(x,fs,window,nperseg,noverlap,nfft,detrend,return_onesided,boundary,padded,axis,scaling)
welch(x,fs,window,nperseg,noverlap,nfft,detrend,return_onesided,scaling,axis,average)
"""

# The objects of NumPy's that CuPy exports too.
SHARED = """bool_ int8 int16 int32 int64 intp uint8 uint16 uint32 uint64 float16 float32 float64
complex64 complex128 generic number inexact floating integer complexfloating dtype finfo iinfo
issubdtype promote_types broadcast_shapes s_ newaxis pi e euler_gamma inf nan bool long""".split()

# CuPy has these too, but their rules let SciPy build each object, which it can only on the host.
BUILT_ON_HOST = "scipy.interpolate", "scipy.sparse"


def _parsed() -> dict[str, tuple[str, ...] | None]:
    found: dict[str, tuple[str, ...] | None] = {}
    for word in _TABLE.replace(",\n", ",").split():
        if word.startswith("["):
            module = word.strip("[]")
        else:
            name, bracket, parameters = word.rstrip(")").partition("(")
            found[f"{module}.{name}"] = tuple(parameters.split(",")) if bracket else None
    return found


# The parameters of each function by its dotted name, or None for a ufunc.
PARAMETERS = _parsed()


def host_path(path: str) -> str:
    """The dotted name of the function that the one at ``path`` imitates."""
    return path.removeprefix("cupyx.") if path.startswith("cupyx.") else "numpy" + path[4:]
