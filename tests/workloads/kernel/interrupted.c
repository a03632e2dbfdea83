// System calls that do not simply enter and return. Usage: interrupted WAY
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../workload.h"

enum { PAGE = 4096, PAUSE = 50 * MILLISECOND, REFUSALS = 100 };

// After SIGUSR1, makes ten calls of pread64 that return and one that never does.
static void hang(void) {
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = (int)syscall(SYS_userfaultfd, 0), data = open("/proc/self/exe", O_RDONLY), got = 0;
    struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
        ioctl(faults, UFFDIO_REGISTER, &range) != 0)
        err(1, "userfaultfd");
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    sigwait(&go, &got);
    for (int i = 0; i <= 10; i++)
        if (pread(data, i < 10 ? (char *)&got : page, 1, 0) != 1)
            err(1, "pread");
}

static void do_nothing(int signal) {
    (void)signal;
}

static void handle(int signal, void (*handler)(int), int flags) {
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void refuse(void) {
#define RULE(call, action)                                                                         \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        RULE(SYS_mkdirat, SECCOMP_RET_ERRNO | EPERM),
        RULE(OLDEST_OPEN, SECCOMP_RET_ERRNO | EACCES),
        RULE(SYS_fsync, SECCOMP_RET_ERRNO | EIO),
        RULE(SYS_chdir, SECCOMP_RET_ERRNO),
        RULE(SYS_unlinkat, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    int file = open("/proc/self/exe", O_RDONLY);
    handle(SIGSYS, do_nothing, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) != 0)
        err(1, "seccomp");
    // The child's first return is from a call that it never entered, and is no refusal.
    if (fork() != 0) {
        wait(NULL);
        return;
    }
    for (int i = 0; i < REFUSALS; i++) {
        syscall(SYS_mkdirat, AT_FDCWD, "/refused", 0);
        open_the_oldest_way((char[]){"/refused"}, O_CREAT, 0);
        syscall(SYS_fsync, file);
        syscall(SYS_chdir, "/refused");
        syscall(SYS_unlinkat, AT_FDCWD, "/refused", 0);
    }
}

static sigjmp_buf escape;

static void jump_out(int signal) {
    siglongjmp(escape, signal);
}

static void leave(int signal) {
    (void)signal;
    _exit(0);
}

static void make_a_call(int signal) {
    show_value(signal, 0);
}

static void wait_until_in(pid_t child, long call, char state) {
    char path[64], text[256], wanted[16];
    for (int matches = 0; matches < 2; sched_yield()) {
        matches = 0;
        for (int i = 0; i < 2; i++) {
            snprintf(path, sizeof path, "/proc/%d/%s", child, i ? "stat" : "syscall");
            snprintf(wanted, sizeof wanted, i ? ") %c " : "%d ", i ? state : (int)call);
            int fd = open(path, O_RDONLY);
            ssize_t length = read(fd, text, sizeof text - 1);
            close(fd);
            text[length > 0 ? length : 0] = '\0';
            matches += i ? strstr(text, wanted) != NULL : call < 0 || strstr(text, wanted) == text;
        }
    }
}

typedef struct {
    const char *name;
    long call;
    int signal, flags;
    void (*handler)(int);
} Case;

static void block(const Case *c, uint32_t *word) {
    prctl(PR_SET_NAME, c->name);
    if (c->handler)
        handle(c->signal, c->handler, c->flags);
    volatile long start = now_ns(), result = -1;
    errno = EINTR;
    if (!sigsetjmp(escape, 1))
        result = c->call == OLDEST_OPEN
                     ? open_the_oldest_way("fifo", O_RDONLY)
                     : syscall(SYS_futex, word, FUTEX_WAIT, 2, &(struct timespec){.tv_sec = 1000});
    long took = now_ns() - start;
    int error = result < 0 ? errno : 0;
    prctl(PR_SET_NAME, "interrupted"); // reporting opens a file
    report("{\"name\": \"%s\", \"error\": %d, \"took\": %ld}", c->name, error, took);
    prctl(PR_SET_NAME, c->name);
    _exit(0);
}

// Each case is one call in a child of that name, which has a signal in the middle of it.
static void interrupt(void) {
    static const Case cases[] = {{"restarted", OLDEST_OPEN, SIGUSR1, SA_RESTART, make_a_call},
                                 {"stopped", OLDEST_OPEN, SIGSTOP, 0, NULL},
                                 {"stopped futex", SYS_futex, SIGSTOP, 0, NULL},
                                 {"failed", OLDEST_OPEN, SIGUSR1, 0, make_a_call},
                                 {"failed futex", SYS_futex, SIGUSR1, SA_RESTART, make_a_call},
                                 {"jumped", OLDEST_OPEN, SIGUSR1, SA_RESTART, jump_out},
                                 {"left", OLDEST_OPEN, SIGUSR1, SA_RESTART, leave},
                                 {"killed", OLDEST_OPEN, SIGKILL, 0, NULL}};
    uint32_t *word = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *word = 2;
    if (mkfifo("fifo", 0600) != 0)
        err(1, "fifo");
    for (const Case *c = cases; c < cases + sizeof cases / sizeof *cases; c++) {
        pid_t child = fork();
        if (!child)
            block(c, word);
        wait_until_in(child, c->call, 'S');
        nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
        kill(child, c->signal);
        if (c->signal == SIGSTOP) {
            wait_until_in(child, -1, 'T');
            kill(child, SIGCONT);
        }
        int writer = -1;
        if (c->signal == SIGSTOP || c == cases) {
            nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
            wait_until_in(child, -1, 'S');
            writer = open("fifo", O_RDWR);
            syscall(SYS_futex, word, FUTEX_WAKE, 1);
        }
        waitpid(child, NULL, 0);
        close(writer);
    }
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "interrupted hang|refuse|interrupt");
    (!strcmp(argv[1], "hang") ? hang : !strcmp(argv[1], "refuse") ? refuse : interrupt)();
}
