// What libFuzzer calls. It keeps the command line to itself, and passes no context.
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_run(fuzz_target(getenv("USEQ_FUZZ_TARGET")), bytes, size);
    return 0;
}
