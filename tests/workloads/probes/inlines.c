// Calls tally(1) to tally(10), the last through a pointer and the rest where it is inlined. Then it
// sets a library's variable, which it has a copy of, and has the library read it.
extern long shared_setting;
long read_setting(void);

static volatile long total;

static inline __attribute__((always_inline)) void tally(long amount) {
    total += amount;
}

static inline __attribute__((always_inline)) void always_inlined(void) {
    total ^= 1;
}

int main(int argc, char **argv) {
    (void)argv;
    void (*volatile whole)(long) = tally;
    tally(1);
    tally(2);
    tally(3);
    for (long amount = 4; amount < 9 + argc; amount++) {
        tally(amount);
        always_inlined();
    }
    whole(10);
    shared_setting = 42;
    return read_setting() != 42;
}
