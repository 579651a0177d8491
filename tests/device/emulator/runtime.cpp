// The threads of a kernel, and the calls of the CUDA runtime that need no Python.
//
// The threads of a block run one at a time, from the last to the first. If the kernel has barriers,
// each thread is a fiber that runs until it reaches one, and the next then takes its turn.
#include <cstdint>
#include <cstdlib>
#include <cstring>

struct dim3 { unsigned x, y, z; };
using Kernel = void (*)(void**);

extern "C" {
dim3 threadIdx, blockIdx, blockDim, gridDim;
alignas(64) char dynamic_shared_memory[1 << 17];
int current_thread;
bool skips_kernels;
double (*special_function)(const char*, double);
void switch_stacks(void** save, void* resume);
extern char _Py_NoneStruct;
void Py_IncRef(void*);
}

// swapcontext would make a system call at each of the thousands of switches in a reduction.
asm(R"(
.text
switch_stacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
)");

namespace {

enum State { READY, WAITS_FOR_WARP, WAITS_FOR_BLOCK, FINISHED };
constexpr int MOST_THREADS = 1024, WARP = 32, STACK_WORDS = 8192, SAVED_REGISTERS = 6;

alignas(64) void* stacks[MOST_THREADS][STACK_WORDS];
void *stack_pointers[MOST_THREADS], *scheduler, **arguments;
State states[MOST_THREADS];
Kernel kernel;

void become(int thread) {
    const unsigned t = current_thread = thread;
    threadIdx = {t % blockDim.x, t / blockDim.x % blockDim.y, t / (blockDim.x * blockDim.y)};
}

void suspend(State state) {
    states[current_thread] = state;
    switch_stacks(&stack_pointers[current_thread], scheduler);
}

void run_fiber() {
    kernel(arguments);
    suspend(FINISHED);
}

bool wake(State waiting, int start, int stop) {
    bool any = false;
    for (int t = start; t < stop; ++t)
        if (states[t] == waiting) states[t] = READY, any = true;
    return any;
}

void run_as_fibers(int count) {
    for (int t = 0; t < count; ++t) {
        void** return_address = &stacks[t][STACK_WORDS - 2];
        *return_address = reinterpret_cast<void*>(run_fiber);
        stack_pointers[t] = return_address - SAVED_REGISTERS;
        states[t] = READY;
    }
    do {
        for (int start = 0; start < count; start += WARP) {
            const int stop = start + WARP < count ? start + WARP : count;
            do {
                for (int t = start; t < stop; ++t)
                    if (states[t] == READY) become(t), switch_stacks(&scheduler, stack_pointers[t]);
            } while (wake(WAITS_FOR_WARP, start, stop));
        }
    } while (wake(WAITS_FOR_BLOCK, 0, count));
}

}  // namespace

extern "C" {

void wait_for_warp() { suspend(WAITS_FOR_WARP); }
void wait_for_block() { suspend(WAITS_FOR_BLOCK); }

void run_grid(Kernel function, void** given, bool has_barriers, const dim3* extents) {
    kernel = function, arguments = given, gridDim = extents[0], blockDim = extents[1];
    const int count = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned z = 0; z < gridDim.z; ++z)
        for (unsigned y = 0; y < gridDim.y; ++y)
            for (unsigned x = gridDim.x; x-- > 0;) {
                blockIdx = {x, y, z};
                if (has_barriers) run_as_fibers(count);
                else for (int t = count; t-- > 0;) become(t), kernel(arguments);
            }
}

// CuPy calls these even while Python shuts down.
void* give_none() { return Py_IncRef(&_Py_NoneStruct), &_Py_NoneStruct; }
intptr_t give_zero() { return 0; }
intptr_t give_one() { return 1; }
intptr_t give_handle() { static intptr_t last = 0; return last += 16; }
void* release(void* memory) { return free(memory), give_none(); }

void* allocate(size_t size) {
    void* memory = aligned_alloc(512, (size + 511) / 512 * 512);
    return skips_kernels ? memory : memset(memory, 0xff, size);  // All ones is a NaN.
}

}
