// Passes known structures and arguments of many types to functions that DWARF describes.
#include <stdbool.h>

#include "../workload.h"

enum Speed { SLOW = 1, FAST = 7 };

struct Size {
    short width, height;
};

struct Parcel {
    int id;
    char label[12];
    struct Size size;
    unsigned fragile : 1, floor : 5;
    int tilt : 4;
    enum Speed speed;
    int weights[4];
    union {
        uint32_t word;
        uint8_t bytes[4];
    } code;
    const char *note;
    struct Parcel *next;
};

__attribute__((noinline)) int ship(struct Parcel *parcel, int priority, const char *city) {
    __asm__ volatile("" : : "r"(parcel), "r"(priority), "r"(city) : "memory");
    return -parcel->id;
}

// The last two arrive on the stack.
__attribute__((noinline)) long weigh(int8_t tiny, uint16_t small, int medium, long large, bool flag,
                                     enum Speed speed, long seventh, int eighth) {
    return tiny + small + medium + large + flag + speed + seventh + eighth;
}

int main(void) {
    char note[] = "this way up", city[] = "Oslo";
    struct Parcel second = {.id = 2, .label = "second", .speed = SLOW, .note = note};
    struct Parcel first = {.id = 1,
                           .label = "first",
                           .size = {30, -40},
                           .fragile = 1,
                           .floor = 19,
                           .tilt = -3,
                           .speed = FAST,
                           .weights = {10, 20, -30, 40},
                           .code = {0x0100007f},
                           .note = note,
                           .next = &second};
    long shipped = ship(&first, -5, city);
    long weight = weigh(-1, 65535, -3, 1L << 40, true, FAST, 77, -88);
    void *block = malloc(123457);
    __asm__ volatile("" : : "r"(shipped), "r"(weight), "r"(block) : "memory");
    free(block);
    return 0;
}
