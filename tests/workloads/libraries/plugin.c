// For `stacks dlopen`. It is built twice, with frames of two sizes at the same addresses.
__attribute__((noipa)) static void INNER(void (*callback)(void)) {
    volatile char room[ROOM];
    room[0] = 0;
    callback();
    room[1] = room[0];
}

void library_outer(void (*callback)(void));
void library_outer(void (*callback)(void)) {
    INNER(callback);
}
