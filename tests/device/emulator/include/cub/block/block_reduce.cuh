// Only the first thread gets the result.
#pragma once

namespace cub {
template <class T, int Threads> struct BlockReduce {
    struct TempStorage { alignas(32) char bytes[Threads * sizeof(T)]; };
    T* partials;
    BlockReduce(TempStorage& storage) : partials((T*)storage.bytes) {}

    template <int Items, class Combine> T Reduce(T (&items)[Items], Combine combine) {
        T total = items[0];
        for (int k = 1; k < Items; ++k) total = combine(total, items[k]);
        partials[threadIdx.x] = total;
        __syncthreads();
        if (threadIdx.x == 0)
            for (int k = 1; k < Threads; ++k) total = combine(total, partials[k]);
        return total;
    }
};
}
