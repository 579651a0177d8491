// CuPy's own is built on CUDA's half.
#pragma once

class float16 {
    _Float16 value;

public:
    float16() {}
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    float16(T x) : value(double(x)) {}
    operator float() const { return value; }
    static float16 from_bits(unsigned short bits) { return bit_cast<float16>(bits); }
    unsigned short to_bits() const { return bit_cast<unsigned short>(value); }
    template <class T> float16& operator+=(T x) { return *this = float(*this) + x; }
    template <class T> float16& operator-=(T x) { return *this = float(*this) - x; }
    template <class T> float16& operator*=(T x) { return *this = float(*this) * x; }
    template <class T> float16& operator/=(T x) { return *this = float(*this) / x; }
};
typedef float16 half, __half;
