// Makes useq-replay: useq, but reading its counters from the samples in the folder that
// USEQ_COUNTERS names. docs/contributing/testing.md describes them.
#include <stdlib.h>

#include "host/proc/counter_files.h"

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's --wrap gives the name
CounterFiles __wrap_counter_files_open(void);

CounterFiles __wrap_counter_files_open(void) {
    return (CounterFiles){.saved = getenv("USEQ_COUNTERS")};
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)
