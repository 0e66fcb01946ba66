// known_allocations [ROUNDS]: allocates in known places, and prints "FUNCTION ALLOCATED LEAKED"
// lines. With ROUNDS, it is a storm of small allocations instead.
#include "own_frames.h"

#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <thread>

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define SITE(name, expression)                                                                     \
    extern "C" FRAME void *name(size_t size)                                                       \
    {                                                                                              \
        void *block = (expression);                                                                \
        STAY();                                                                                    \
        return block;                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

static void *volatile nothing;

static inline __attribute__((always_inline)) void *aligned_to(size_t alignment, size_t size)
{
    void *block = nullptr;
    return posix_memalign(&block, alignment, size) ? nullptr : block;
}

SITE(small, malloc(size))
SITE(tiny, malloc(size))
SITE(large, malloc(size))
SITE(zeroed, calloc(size / 8, 8))
SITE(from_nothing, realloc(nothing, size))
SITE(grown, realloc(malloc(size / 4), size / 4 * 3))
SITE(aligned, aligned_alloc(64, size))
SITE(barely_aligned, aligned_to(16, size))
SITE(page_aligned, aligned_to(4096, size))
SITE(with_new, new char[size])
SITE(in_thread, malloc(size))

struct plan {
    const char *name;
    void *(*site)(size_t);
    size_t size, count, leak_every;
};

#define PLAN(name, size, count, leak_every) (plan{#name, name, size, count, leak_every})

static void step(const plan &plan, size_t index)
{
    void *block = plan.site(plan.size);
    if (plan.leak_every && index % plan.leak_every == 0)
        return;
    if (plan.site == with_new)
        delete[] static_cast<char *>(block);
    else
        free(block);
}

static void print(const plan &plan)
{
    size_t kept = plan.leak_every ? (plan.count + plan.leak_every - 1) / plan.leak_every : 0;
    size_t size = plan.site == grown ? plan.size / 4 * 3 : plan.size;
    printf("%s %zu %zu\n", plan.name, plan.size * plan.count, size * kept);
}

static void run(const plan &plan)
{
    for (size_t i = 0; i < plan.count; i++)
        step(plan, i);
    print(plan);
}

// In turn, so that sampling must tell them apart.
static void run_together(const plan &first, const plan &second)
{
    for (size_t i = 0; i < first.count; i++) {
        step(first, i);
        step(second, i);
    }
    print(first);
    print(second);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        size_t rounds = strtoul(argv[1], nullptr, 10);
        run_together(PLAN(small, 96, rounds, 7), PLAN(tiny, 32, rounds, 0));
        return 0;
    }
    run(PLAN(large, 4 << 20, 30, 3));
    run_together(PLAN(small, 200, 15000, 2), PLAN(tiny, 64, 15000, 0));
    run(PLAN(zeroed, 4000, 300, 1));
    run(PLAN(from_nothing, 3000, 300, 2));
    run(PLAN(grown, 8000, 300, 5));
    run(PLAN(aligned, 2048, 300, 0));
    run(PLAN(barely_aligned, 2500, 300, 2));
    run(PLAN(page_aligned, 5000, 300, 2));
    run(PLAN(with_new, 1500, 300, 3));
    std::thread(run, PLAN(in_thread, 7000, 300, 2)).join();
    return 0;
}
