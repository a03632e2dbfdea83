// The chain of `stacks sort`, through a class, a template and a function with an exception table.
#include <cstdlib>
#include <numeric>
#include <unistd.h>
#include <vector>

namespace shop {

[[gnu::noipa]] int compare(const void *left, const void *right) {
    for (volatile int turn = 0; turn < 10; turn = turn + 1)
        continue;
    return *static_cast<const int *>(right) - *static_cast<const int *>(left);
}

template <typename Item> [[gnu::noipa]] void third(std::vector<Item> &items) {
    std::qsort(items.data(), items.size(), sizeof(Item), compare);
}

struct Till {
    [[gnu::noipa]] void second() {
        std::vector<int> items(2000);
        std::iota(items.begin(), items.end(), 0);
        third(items);
    }
};

[[gnu::noipa]] void first() {
    Till().second();
}

} // namespace shop

// Runs until it is killed. The first call says that start-up is over, as show_value() would.
int main() {
    lseek(987, 0, SEEK_SET);
    for (;;)
        shop::first();
}
