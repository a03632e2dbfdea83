// Allocates with each kind of `new`, deletes some of it, and reports its own account.
#include <initializer_list>
#include <new>

#include "ledger.h"

static const std::align_val_t wide{256};
static volatile size_t too_much = SIZE_MAX / 2;

#define ALLOCATOR(name, call)                                                                      \
    SITE Held name(long size) {                                                                    \
        return GOT(call, size);                                                                    \
    }

ALLOCATOR(by_new, operator new(size))
ALLOCATOR(by_array_new, operator new[](size))
ALLOCATOR(by_nothrow_new, operator new(size, std::nothrow))
ALLOCATOR(by_nothrow_array_new, operator new[](size, std::nothrow))
ALLOCATOR(by_aligned_new, operator new(size, wide))
ALLOCATOR(by_aligned_nothrow_array_new, operator new[](size, wide, std::nothrow))

// Its frame covers the place where the failed call kept its return address, and leaves that as it
// is.
SITE void after_a_throw() {
    char room[4096];
    asm volatile("" : : "r"(room) : "memory");
    GOT(malloc(77), 77);
}

SITE void fail_to_allocate() {
    if (operator new(too_much, std::nothrow))
        errx(1, "an allocation did not fail");
    try {
        GOT(operator new[](too_much), 0);
    } catch (const std::bad_alloc &) {
    }
}

int main() {
    for (long size = 24; size < 1 << 24; size *= 9) {
        for (auto allocate : {by_new, by_array_new, by_nothrow_new, by_nothrow_array_new,
                              by_aligned_new, by_aligned_nothrow_array_new})
            allocate(size + 1);
        operator delete(give_up(by_new(size)));
        operator delete(give_up(by_new(size)), size);
        operator delete[](give_up(by_array_new(size)));
        operator delete[](give_up(by_array_new(size)), size);
        operator delete(give_up(by_nothrow_new(size)), std::nothrow);
        operator delete(give_up(by_aligned_new(size)), size, wide);
        operator delete[](give_up(by_aligned_nothrow_array_new(size)), wide);
        fail_to_allocate();
        after_a_throw();
    }
    report_accounts();
}
