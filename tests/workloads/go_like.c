// Carries the note and the sections by which a Go program is known. It stands in for a real one,
// whose toolchain would be the largest package that the tests install.
#include <elf.h>

enum { GO_BUILD_ID_NOTE = 4 };

__attribute__((section(".note.go.buildid"), used, aligned(4))) static const struct {
    Elf64_Nhdr header;
    char owner[4], id[8];
} build_id = {{4, 8, GO_BUILD_ID_NOTE}, "Go", "fixture"};

__attribute__((section(".go.buildinfo"), used)) static char build_info[32] = "\xff Go buildinf:";
__attribute__((section(".gopclntab"), used)) static const char lines[8] = "\xf1\xff\xff\xff";

__attribute__((noinline)) void work(void) {
    __asm__ volatile("");
}

int main(void) {
    work();
    return 0;
}
