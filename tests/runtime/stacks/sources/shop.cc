// Methods, templates, namespaces, and a lambda that GCC describes inside another function.
volatile long ledger;

namespace shop {
template <typename T> struct Till {
    T sum;
    void add(T price) {
        sum += price * ledger;
    }
};

namespace {
long tax(long price) {
    return price / (ledger + 5);
}
} // namespace

template <typename Work> __attribute__((noinline)) long twice(Work work) {
    return work(1) + work(ledger);
}

long ring_up(long count) {
    Till<long> till{};
    return twice([&](long price) __attribute__((noinline)) {
        for (long i = 0; i < count; i++)
            till.add(tax(price + i));
        return till.sum;
    });
}
} // namespace shop

int main(int count, char **) {
    return (int)shop::ring_up(count);
}
