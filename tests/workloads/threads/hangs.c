// Threads that hang, each in its own way and under its own name. One set starts at once, and a
// second when a byte comes on standard input. It prints a line after each, and runs until killed.
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "../workload.h"

#define NAMED __attribute__((noinline, noclone))

enum { PAGE = 4096, COMPAT_READ = 3, COMPAT_FUTEX = 240, FUTEX_WAIT_CALL = 455, SIZE_U32 = 2 };

static char *missing_page;
static uint32_t *contended;
static int data;

// On x86-64 a 64-bit program can make 32-bit calls, with addresses that fit.
static void call_32(long number, long first, long second, long third) {
#ifdef __aarch64__
    syscall(number == COMPAT_READ ? SYS_read : SYS_futex, first, second, third, 0);
    __asm__ volatile("");
#else
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second), "d"(third), "S"(0)
                     : "memory", "r8", "r9", "r10", "r11");
#endif
}

#ifndef MAP_32BIT
#define MAP_32BIT 0
#endif

static void *low_page(void) {
    return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
}

// Whoever touches it waits for a handler that does not exist.
static char *page_that_never_comes(void) {
    char *page = low_page();
    int fd = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
        ioctl(fd, UFFDIO_REGISTER, &range) != 0)
        err(1, "userfaultfd");
    return page;
}

static NAMED void in_read(void) {
    if (pread(data, missing_page, 1, 0))
        err(1, "read");
}

static NAMED void in_read32(void) {
    call_32(COMPAT_READ, open("data", O_RDONLY), (long)missing_page, 1);
}

static NAMED void in_open(void) {
    if (open("fifo", O_RDONLY))
        err(1, "open");
}

static NAMED void in_futex32(void) {
    call_32(COMPAT_FUTEX, (long)contended, FUTEX_WAIT_PRIVATE, *contended);
}

// Older kernels have only the first way to say it.
static NAMED void in_futex2(void) {
    syscall(FUTEX_WAIT_CALL, contended, (long)*contended, (long)FUTEX_BITSET_MATCH_ANY,
            (long)(SIZE_U32 | FUTEX_PRIVATE_FLAG), NULL, 0L);
    syscall(SYS_futex, contended, FUTEX_WAIT_PRIVATE, *contended, NULL);
    __asm__ volatile("");
}

typedef struct {
    const char *name;
    void (*body)(void);
} Hang;

static Hang hangs[] = {{"read", in_read},
                       {"read32", in_read32},
                       {"open", in_open},
                       {"futex32", in_futex32},
                       {"futex2", in_futex2}};

static void *hang(void *which) {
    ((Hang *)which)->body();
    errx(1, "%s did not hang", ((Hang *)which)->name);
}

// A thread starts with its maker's name.
static void start_all(const char *age) {
    for (Hang *each = hangs; each < hangs + sizeof hangs / sizeof *hangs; each++) {
        char name[16];
        snprintf(name, sizeof name, "%s %s", age, each->name);
        prctl(PR_SET_NAME, name);
        start_thread(hang, each);
    }
    prctl(PR_SET_NAME, "hangs");
    dprintf(STDOUT_FILENO, "%s\n", age);
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "hangs FOLDER");
    if (chdir(argv[1]) != 0 || mkfifo("fifo", 0600) != 0)
        err(1, "%s", argv[1]);
    data = open("data", O_RDWR | O_CREAT, 0600);
    if (write(data, "data", 4) != 4)
        err(1, "write");
    missing_page = page_that_never_comes();
    contended = low_page();
    *contended = 2;
    start_all("old");
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        err(1, "read");
    start_all("new");
    pause();
}
