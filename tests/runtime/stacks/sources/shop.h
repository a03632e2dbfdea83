// Two units share these, so that dwz and link-time optimization have something to do.
extern volatile long ledger;

static inline __attribute__((always_inline)) long tax(long price) {
    ledger += price;
    return price / 5;
}

static inline __attribute__((always_inline)) long gross(long price) {
    long sum = 0;
    for (long part = price; part > 0; part -= ledger & 7) {
        if (__builtin_expect(part == 1234, 0))
            ledger = tax(part) * ledger;
        sum += tax(part);
    }
    return price + sum;
}

long discount(long price);
long ring_up(long count);
