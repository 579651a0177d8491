// Each thread takes its own run of a tile.
#pragma once

namespace cub {
enum { BLOCK_LOAD_DIRECT };

template <class T, int Threads, int Items, int Algorithm> struct BlockLoad {
    struct TempStorage {};
    BlockLoad(TempStorage&) {}
    template <class Pointer> void Load(Pointer tile, T (&items)[Items], int size, T padding) {
        for (int k = 0, at = threadIdx.x * Items; k < Items; ++k, ++at)
            items[k] = at < size ? T(tile[at]) : padding;
    }
};
}
