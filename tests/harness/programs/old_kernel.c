// Makes useq-old: useq, but told that the kernel has none of the newer features.
#include "host/kernel/features.h"

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's --wrap gives the name
bool __wrap_kernel_has(KernelFeature feature);

bool __wrap_kernel_has(KernelFeature feature) {
    (void)feature;
    return false;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)
