/* libFuzzer keeps the command line for itself, so WICK_FUZZ_TARGET names the target. */
#include "../fuzz.h"

#include <zstd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_zstd(const uint8_t *data, size_t size)
{
    uint32_t magic = 0;
    memcpy(&magic, data, MIN(size, sizeof(magic)));
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_target *target = fuzz_target_named(getenv("WICK_FUZZ_TARGET"));
    /* zstd's window may be larger than run.py lets any other target allocate. */
    if (target == fuzz_any_format || !is_zstd(data, size))
        target(data, size);
    return 0;
}
