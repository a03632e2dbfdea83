// Gentle, endless churn: in each round a new process, a new thread, a connection and a file.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "../workload.h"

static int must(long result, const char *what) {
    if (result < 0)
        err(1, "%s", what);
    return (int)result;
}

static void pass_a_byte(int from, int to) {
    char byte = 0;
    must(write(from, &byte, 1), "write");
    must(read(to, &byte, 1), "read");
}

static void *converse(void *unused) {
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), "name");
    must(listen(listener, 1), "listen");
    int client = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(connect(client, (struct sockaddr *)&address, sizeof address), "connect");
    int server = must(accept(listener, NULL, NULL), "accept");
    pass_a_byte(client, server);
    pass_a_byte(server, client);
    close(client);
    close(server);
    close(listener);
    return unused;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "steady_churn MILLISECONDS_PER_ROUND");
    useconds_t pause = (useconds_t)number(argv[1]) * 1000;
    if (argc > 2) {
        show_value(getpid(), 0);
        return usleep(pause);
    }
    for (;;) {
        pid_t child = must(fork(), "fork");
        if (!child)
            must(execl("/proc/self/exe", argv[0], argv[1], "child", NULL), "exec");
        pthread_join(start_thread(converse, NULL), NULL);
        int file = must(open("/proc/self/exe", O_RDONLY), "open");
        must(read(file, &(char){0}, 1), "read");
        close(file);
        must(waitpid(child, NULL, 0), "waitpid");
    }
}
