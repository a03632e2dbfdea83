#include "shop.h"

volatile long ledger;

long discount(long price) {
    return price - tax(price) * ledger;
}

__attribute__((noinline)) long ring_up(long count) {
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += gross(i) + discount(i);
    return sum;
}
