/* libFuzzer keeps the command line for itself, so WICK_FUZZ_TARGET names the target. */
#include "../fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_target_named(getenv("WICK_FUZZ_TARGET"))(data, size);
    return 0;
}
