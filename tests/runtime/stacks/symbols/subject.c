// A process to be followed. Its arguments are steps, which it takes in order.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "report.h"

#define FUNCTION(name)                                                                             \
    static __attribute__((noipa)) int name(int value) {                                            \
        return value * __LINE__;                                                                   \
    }

static int cpp_function(int) __asm__("_ZN6shapes4areaEi");
static int rust_function(int) __asm__("_ZN6shapes9perimeter17h0123456789abcdefE");
FUNCTION(NAME)
FUNCTION(cpp_function)
FUNCTION(rust_function)

__asm__(".pushsection .text\n"
        ".type four_bytes, @function\n"
        "four_bytes: .fill 4, 1, 0x90\n"
        ".size four_bytes, 4\n"
        ".fill 16, 1, 0x90\n"
        "jmp getppid@PLT\n"
        ".popsection");
extern const char four_bytes[] __attribute__((visibility("hidden")));
extern const char __executable_start[]; // NOLINT(bugprone-reserved-identifier): the linker's

static char large_variable[1 << 20]; // mostly beyond the last page of the file

static void must(int condition, const char *what) {
    if (!condition) {
        perror(what);
        _exit(1);
    }
}

static uint64_t stat_field(int number) {
    char text[1024] = "";
    int fd = open("/proc/thread-self/stat", O_RDONLY);
    must(read(fd, text, sizeof text - 1) > 0, "stat");
    close(fd);
    char *at = strrchr(text, ')');
    for (int field = 2; field < number; field++)
        at = strchr(at, ' ') + 1;
    return strtoull(at, NULL, 10);
}

// The jump after the twenty bytes above says where the linker put the stub.
static uint64_t stub_address(void) {
    int32_t distance;
    memcpy(&distance, four_bytes + 21, sizeof distance);
    return (uint64_t)four_bytes + 25 + (uint64_t)distance;
}

static uint64_t boot_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void send_report(Report *report) {
    char pid[16] = ""; // as the test sees it, from any namespace
    must(readlink("/proc/self", pid, sizeof pid - 1) > 0, "pid");
    report->pid = strtoull(pid, NULL, 10);
    report->time = boot_time();
    report->code_end = stat_field(27);
    report->function = (uint64_t)NAME;
    report->function_offset = (uint64_t)NAME - (uint64_t)__executable_start;
    report->variable = (uint64_t)large_variable;
    report->cpp_function = (uint64_t)cpp_function;
    report->rust_function = (uint64_t)rust_function;
    report->sized = (uint64_t)four_bytes;
    report->after_sized = report->sized + 4;
    report->stub = stub_address();
    report->in_libc = (uint64_t)dlsym(RTLD_NEXT, "qsort");
    report->in_vdso =
        (uint64_t)dlsym(dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD), "__vdso_getcpu");
    must(write(1, report, sizeof *report) == sizeof *report, "report");
}

static uint64_t start_time(void) {
    return stat_field(22) * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t generate(void) {
    void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(code != MAP_FAILED, "mmap");
    return (uint64_t)code;
}

static void list_generated(uint64_t code) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    must(map != NULL, path);
    fprintf(map, "nonsense\n%lx 10 JS:*hot loop.js:1\n0x%lx 0x10 old\n%lx 8 new\n%lx 10 unfinis",
            code, code + 0x20, code + 0x20, code + 0x40);
    fclose(map);
}

// More records than any ring holds, all on one CPU.
static void flood(void) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    void *page = (void *)generate();
    for (int i = 0; i < 8000; i++)
        must(mmap(page, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page,
             "mmap");
}

// The child takes the remaining steps.
static void fork_and_wait(void) {
    int child = fork();
    must(child >= 0, "fork");
    if (child)
        _exit(waitpid(child, NULL, 0) != child);
}

static void churn(int count) {
    while (count--) {
        int child = fork();
        if (!child)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

// Two children with one pid, one after the other. The second runs another program.
static void make_twins(Report *report, const char *program) {
    report->started = boot_time();
    int pid = fork();
    if (!pid) {
        send_report(report);
        _exit(0);
    }
    waitpid(pid, NULL, 0);
    char started[32];
    snprintf(started, sizeof started, "%lu", boot_time());
    struct clone_args same_pid = {
        .exit_signal = SIGCHLD, .set_tid = (uint64_t)&pid, .set_tid_size = 1};
    long twin = syscall(SYS_clone3, &same_pid, sizeof same_pid);
    must(twin >= 0, "clone3");
    if (!twin)
        must(execl(program, program, "started", started, "report", NULL) == 0, program);
    waitpid(pid, NULL, 0);
}

// A /tmp of its own, with a copy of this program at /tmp/inside.
static void enter_container(void) {
    must(unshare(CLONE_NEWNS | CLONE_NEWPID) == 0, "unshare");
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "private");
    must(mount("none", "/tmp", "tmpfs", 0, NULL) == 0, "tmpfs");
    int from = open("/proc/self/exe", O_RDONLY), to = open("/tmp/inside", O_WRONLY | O_CREAT, 0700);
    char block[4096];
    for (ssize_t got; (got = read(from, block, sizeof block)) > 0;)
        must(write(to, block, (size_t)got) == got, "copy");
    close(from);
    close(to);
    fork_and_wait();
}

typedef struct {
    char **steps;
    Report report;
    void *library;
} State;

// Stands after all other code, and makes one build's longer than another's.
__asm__(".pushsection padding, \"ax\"\n.fill " PADDING ", 1, 0x90\n.popsection");

static void *take_steps(void *argument) {
    State *state = argument;
    Report *report = &state->report;
    for (const char *step; (step = *state->steps++);) {
        char byte;
        pthread_t thread;
        if (!strcmp(step, "report")) {
            send_report(report);
        } else if (!strcmp(step, "wait")) {
            must(read(0, &byte, 1) >= 0, step);
        } else if (!strcmp(step, "exec")) {
            must(execv(state->steps[0], state->steps) == 0, step);
        } else if (!strcmp(step, "fork") || !strcmp(step, "container")) {
            (step[0] == 'f' ? fork_and_wait : enter_container)();
            report->started = start_time();
        } else if (!strcmp(step, "load")) {
            must((state->library = dlopen(*state->steps++, RTLD_NOW)) != NULL, step);
            report->loaded = *(uint64_t *)dlsym(state->library, "entry");
        } else if (!strcmp(step, "unload")) {
            must(state->library && dlclose(state->library) == 0, step);
        } else if (!strcmp(step, "generate")) {
            report->generated = generate();
        } else if (!strcmp(step, "list")) {
            list_generated(report->generated);
        } else if (!strcmp(step, "twins")) {
            make_twins(report, *state->steps++);
        } else if (!strcmp(step, "started")) { // more exactly than /proc says
            report->started = strtoull(*state->steps++, NULL, 10);
        } else if (!strcmp(step, "flood")) {
            flood();
        } else if (!strcmp(step, "churn")) {
            churn((int)strtol(*state->steps++, NULL, 10));
        } else {
            must(!strcmp(step, "thread"), step); // and the leader leaves
            must(pthread_create(&thread, NULL, take_steps, state) == 0, step);
            pthread_exit(NULL);
        }
    }
    _exit(0);
}

int main(int count, char **arguments) {
    State *state = calloc(1, sizeof *state);
    state->steps = arguments + (count > 0);
    state->report.started = start_time();
    take_steps(state);
}
