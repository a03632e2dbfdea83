// Shows the values from 0 up, so many through Order_total and so many through Cart_add.
//   callers ORDERS CARTS
#include "../workload.h"

static void mark(long value) {
    show_value(value, 0);
}

static void Order_total(long value) {
    mark(value);
}

static void Cart_add(long value) {
    mark(value);
}

int main(int count, char **arguments) {
    if (count != 3)
        errx(1, "usage: callers ORDERS CARTS");
    for (long i = 0; i < strtol(arguments[1], NULL, 10); i++)
        Order_total(i);
    for (long i = 0; i < strtol(arguments[2], NULL, 10); i++)
        Cart_add(i);
}
