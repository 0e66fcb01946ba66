#include "capture/preload/library/allocators.h"

#include "capture/preload/library/blocks.h"
#include "capture/preload/library/sampler.h"
#include "capture/preload/library/send.h"
#include "capture/preload/library/symbols.h"

#include <unwind.h>

/* Each takes at most three words, and what it does not take or give does no harm. */
typedef uintptr_t allocator_function(uintptr_t, uintptr_t, uintptr_t);

/* Which argument is what, counting from 1. */
struct signature {
    const char *name;
    uint8_t size, count, alignment, old, result, string;
    /* The C and C++ libraries build this on malloc and free. Only other allocators don't. */
    bool is_layer;
};

#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"
#define OPERATORS(EACH, id, new, delete)                                                           \
    EACH(id##_new, new, .size = 1, .is_layer = true)                                               \
    EACH(id##_new_nothrow, new NOTHROW, .size = 1, .is_layer = true)                               \
    EACH(id##_new_aligned, new ALIGNED, .size = 1, .alignment = 2, .is_layer = true)               \
    EACH(id##_new_aligned_nothrow, new ALIGNED NOTHROW, .size = 1, .alignment = 2,                 \
         .is_layer = true)                                                                         \
    EACH(id##_delete, delete, .old = 1, .is_layer = true)                                          \
    EACH(id##_delete_sized, delete "m", .old = 1, .is_layer = true)                                \
    EACH(id##_delete_nothrow, delete NOTHROW, .old = 1, .is_layer = true)                          \
    EACH(id##_delete_aligned, delete ALIGNED, .old = 1, .is_layer = true)                          \
    EACH(id##_delete_sized_aligned, delete "m" ALIGNED, .old = 1, .is_layer = true)                \
    EACH(id##_delete_aligned_nothrow, delete ALIGNED NOTHROW, .old = 1, .is_layer = true)

#define FUNCTIONS(EACH)                                                                            \
    EACH(malloc, "malloc", .size = 1)                                                              \
    EACH(free, "free", .old = 1)                                                                   \
    EACH(calloc, "calloc", .count = 1, .size = 2)                                                  \
    EACH(realloc, "realloc", .old = 1, .size = 2)                                                  \
    EACH(reallocarray, "reallocarray", .old = 1, .count = 2, .size = 3, .is_layer = true)          \
    EACH(valloc, "valloc", .size = 1)                                                              \
    EACH(pvalloc, "pvalloc", .size = 1)                                                            \
    EACH(memalign, "memalign", .alignment = 1, .size = 2)                                          \
    EACH(aligned_alloc, "aligned_alloc", .alignment = 1, .size = 2)                                \
    EACH(posix_memalign, "posix_memalign", .result = 1, .alignment = 2, .size = 3)                 \
    EACH(cfree, "cfree", .old = 1)                                                                 \
    EACH(free_sized, "free_sized", .old = 1)                                                       \
    EACH(free_aligned_sized, "free_aligned_sized", .old = 1)                                       \
    EACH(strdup, "strdup", .string = 1, .is_layer = true)                                          \
    EACH(strndup, "strndup", .string = 1, .size = 2, .is_layer = true)                             \
    OPERATORS(EACH, object, "_Znwm", "_ZdlPv")                                                     \
    OPERATORS(EACH, array, "_Znam", "_ZdaPv")

#define AS_NUMBER(id, ...) FUNCTION_##id,
#define AS_SIGNATURE(id, ...) {__VA_ARGS__},

enum function { FUNCTIONS(AS_NUMBER) FUNCTION_COUNT };
static const struct signature signatures[] = {FUNCTIONS(AS_SIGNATURE)};

/* Among the registers that enter_with_registers saves, or just above them. */
#ifdef __x86_64__
enum { RETURN_ADDRESS = ENTRY_REGISTERS };
#else
enum { RETURN_ADDRESS = ENTRY_REGISTERS - 1 };
#endif

static allocator_function *next[FUNCTION_COUNT];
static enum { UNKNOWN, COUNTED, PASSED_ON } treatment[FUNCTION_COUNT];
/* An allocator's functions may call each other, and only the outer call counts. */
static PER_THREAD bool is_inside;

/* For a program that has a weak reference to a function which nothing else defines. */
static uintptr_t refuse(uintptr_t a, uintptr_t b, uintptr_t c)
{
    (void)a, (void)b, (void)c;
    return 0;
}

void find_allocator_functions(void)
{
    if (treatment[FUNCTION_COUNT - 1] != UNKNOWN)
        return;
    struct definition allocator = find_next("malloc");
    bool is_c_library = allocator.object == find_next("__libc_start_main").object;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        const struct signature *signature = &signatures[i];
        struct definition found = find_next(signature->name);
        bool is_own = found.object == allocator.object && !is_c_library;
        bool counted = found.address && (is_own || !signature->is_layer);
        next[i] = found.address ?: signature->size ? refuse : find_next("free").address;
        treatment[i] = counted ? COUNTED : PASSED_ON;
        if (!counted)
            withdraw(signature->name);
    }
}

/* An exception that leaves an allocator's `new` calls this for the frame that is marked with it. */
__attribute__((used)) static _Unwind_Reason_Code note_exception(void)
{
    is_inside = false;
    return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) static uintptr_t call_allocator(uintptr_t a, uintptr_t b, uintptr_t c,
                                                          enum function function)
{
    /* The address is encoded as 32 bits, relative to where it stands. */
    __asm__(".cfi_personality 0x1b, note_exception");
    is_inside = true;
    uintptr_t result = next[function](a, b, c);
    is_inside = false;
    return result;
}

#define ARGUMENT(position) ((position) == 1 ? a : (position) == 2 ? b : (position) == 3 ? c : 0)

static inline size_t size_asked_for(const struct signature *signature, uintptr_t a, uintptr_t b,
                                    uintptr_t c)
{
    size_t size = ARGUMENT(signature->size), length = 0;
    if (signature->count && __builtin_mul_overflow(size, ARGUMENT(signature->count), &size))
        return SIZE_MAX;
    if (!signature->string)
        return size;
    for (const char *text = as_pointer(a); text && (!signature->size || length < size) && *text;
         text++)
        length++;
    return length + 1;
}

static inline bool allocates(const struct signature *signature)
{
    return signature->size || signature->string;
}

/* Any call that may have to be reported. REGISTERS are the caller's. */
__attribute__((used)) static uintptr_t examine_call(uintptr_t a, uintptr_t b, uintptr_t c,
                                                    enum function function,
                                                    const uint64_t *registers)
{
    const struct signature *signature = &signatures[function];
    find_allocator_functions();
    if (treatment[function] == PASSED_ON)
        return next[function](a, b, c);
    uintptr_t old = ARGUMENT(signature->old);
    bool frees = block_is_sampled(old) && process_channel();
    uint64_t time = frees ? process_time() : 0;
    if (frees)
        block_forget(old);
    if (!allocates(signature)) {
        if (frees)
            send_free(old, time);
        return next[function](a, b, c);
    }
    size_t size = size_asked_for(signature, a, b, c);
    /* The stack's depth tells apart most of the paths that lead through one wrapper. */
    struct choice choice =
        sampler_choose(size, registers[RETURN_ADDRESS] ^ (uintptr_t)registers << 20);
    uintptr_t result = call_allocator(a, b, c, function), address = result;
    if (signature->result)
        address = (int)result ? 0 : *(uintptr_t *)as_pointer(a);
    /* With a size of 0, realloc frees. If it fails, the block lives on. */
    if (frees && (address || !size))
        send_free(old, time);
    else if (frees)
        block_remember(old);
    if (!choice.every || !address || !size)
        return result;
    *choice.address = address;
    send_block(&(struct sampled_call){address, (uintptr_t)next[function], size,
                                      ARGUMENT(signature->alignment), choice, registers});
    return result;
}

/*
 * Saves the caller's registers for examine_call. The functions below jump here rather than call, so
 * a sample's stack is just what the allocator would have had, without a frame of this library.
 */
uintptr_t enter_with_registers(uintptr_t a, uintptr_t b, uintptr_t c, enum function function)
    __attribute__((visibility("hidden")));
#ifdef __x86_64__
#define SAVE(name) "push %" name "; .cfi_adjust_cfa_offset 8\n"
#define SAVE_ALL SAVE("r15") SAVE("r14") SAVE("r13") SAVE("r12") SAVE("rbp") SAVE("rbx")
#define ENTRY_CODE                                                                                 \
    SAVE_ALL "mov %rsp, %r8; sub $8, %rsp; .cfi_adjust_cfa_offset 8\n"                             \
             "call examine_call; add $56, %rsp; .cfi_adjust_cfa_offset -56; ret\n"
#else
#define ENTRY_CODE                                                                                 \
    "stp x19, x20, [sp, -96]!; .cfi_adjust_cfa_offset 96\n"                                        \
    "stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]; stp x25, x26, [sp, 48]\n"                     \
    "stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]; .cfi_offset x30, -8\n"                        \
    "mov x4, sp; bl examine_call; ldr x30, [sp, 88]; .cfi_restore x30\n"                           \
    "add sp, sp, 96; .cfi_adjust_cfa_offset -96; ret\n"
#endif
__asm__(".pushsection .text; .balign 16; .type enter_with_registers, %function\n"
        "enter_with_registers: .cfi_startproc\n" ENTRY_CODE
        ".cfi_endproc; .size enter_with_registers, . - enter_with_registers; .popsection");

/* FUNCTION is a constant, so little of this remains in each. */
static inline __attribute__((always_inline)) uintptr_t stand_in(uintptr_t a, uintptr_t b,
                                                                uintptr_t c, enum function function)
{
    const struct signature *signature = &signatures[function];
    if (unlikely(treatment[function] != COUNTED))
        return treatment[function] == PASSED_ON ? next[function](a, b, c)
                                                : enter_with_registers(a, b, c, function);
    if (allocates(signature) && unlikely(is_inside))
        return next[function](a, b, c);
    if ((signature->old && unlikely(block_is_sampled(ARGUMENT(signature->old)))) ||
        (allocates(signature) && !sampler_skips(size_asked_for(signature, a, b, c))))
        return enter_with_registers(a, b, c, function);
    /* malloc is what the others are built on. */
    return allocates(signature) && function != FUNCTION_malloc ? call_allocator(a, b, c, function)
                                                               : next[function](a, b, c);
}

#define AS_DEFINITION(id, name, ...)                                                               \
    allocator_function counted_##id EXPORTED_AS(name);                                             \
    uintptr_t counted_##id(uintptr_t a, uintptr_t b, uintptr_t c)                                  \
    {                                                                                              \
        return stand_in(a, b, c, FUNCTION_##id);                                                   \
    }

FUNCTIONS(AS_DEFINITION)
