// A function that another library jumps to, and a variable of which a program has its own copy.
#include <unistd.h>

long sleep_and_give(long result) {
    usleep(1000);
    return result;
}

long shared_setting = 7;

long read_setting(void) {
    return shared_setting;
}
