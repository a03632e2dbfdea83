#include "shop.h"

#define TIMES_8(work) work work work work work work work work

#ifndef WITHOUT_UNUSED
long never_called(long price);

// The linker discards it, and leaves its debug information at addresses that other code has.
long never_called(long price) {
    TIMES_8(TIMES_8(TIMES_8(price += tax(ledger);)))
    return price;
}
#endif

int main(int count, char **arguments) {
    (void)arguments;
    long price = gross(count);
    price += discount(price);
    return (int)(price + ring_up(count));
}
