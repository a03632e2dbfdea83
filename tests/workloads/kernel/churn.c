// Short-lived threads, each with its own disk request, connections and unreturned call. It starts
// when a byte comes on standard input, prints a line when all have gone, and runs until killed.
#include <netinet/in.h>
#include <sys/socket.h>

#include "../workload.h"

static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener, disk;

static int must(long result, const char *what) {
    if (result < 0)
        err(1, "%s", what);
    return (int)result;
}

// Each round ends in its own way: answered, unanswered, or reset.
static void converse(long round) {
    int client = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(connect(client, (struct sockaddr *)&address, sizeof address), "connect");
    int server = must(accept(listener, NULL, NULL), "accept");
    char byte = 0;
    must(write(client, &byte, 1), "write");
    if (round % 3 != 2)
        must(read(server, &byte, 1), "read");
    if (round % 3 == 0) {
        must(write(server, &byte, 1), "write");
        must(read(client, &byte, 1), "read");
    }
    close(server);
    close(client);
}

static void be_refused(void) {
    struct sockaddr_in closed = address;
    closed.sin_port = htons(9);
    int client = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    if (connect(client, (struct sockaddr *)&closed, sizeof closed) == 0)
        errx(1, "a closed port answered");
    close(client);
}

__attribute__((noinline, noclone)) static void *live(void *argument) {
    static _Alignas(4096) char block[4096];
    long round = *(long *)argument;
    must(pread(disk, block, sizeof block, 0), "pread");
    converse(round);
    be_refused();
    if (round % 2)
        syscall(SYS_exit, 0);
    return NULL;
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "churn DEVICE ROUNDS");
    disk = must(open(argv[1], O_RDONLY | O_DIRECT), argv[1]);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), "name");
    must(listen(listener, 1), "listen");
    must(read(STDIN_FILENO, &(char){0}, 1), "read");
    for (long round = 0; round < number(argv[2]); round++)
        pthread_join(start_thread(live, &round), NULL);
    dprintf(STDOUT_FILENO, "done\n");
    pause();
}
