// Attaches the programs of floor.bpf.c whose names start with a word, until it is interrupted.
#include <bpf/libbpf.h>
#include <err.h>
#include <signal.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: floor syscall|cpu|empty");
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);

    struct bpf_object *object = bpf_object__open_file(FLOOR_OBJECT, NULL);
    if (!object || bpf_object__load(object) != 0)
        err(1, "cannot load %s", FLOOR_OBJECT);
    struct bpf_program *program = NULL;
    bpf_object__for_each_program(program, object) {
        if (strncmp(bpf_program__name(program), argv[1], strlen(argv[1])) == 0 &&
            !bpf_program__attach(program))
            err(1, "cannot attach %s", bpf_program__name(program));
    }
    sigwaitinfo(&interrupt, NULL);
    return 0;
}
