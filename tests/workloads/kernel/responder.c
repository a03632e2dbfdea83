// A TCP server that echoes what it reads, after a pause. It prints its port, and serves until its
// standard input closes. Each answer reports how long the request was held.
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "../workload.h"

static struct timespec pause_before_answer;

static void *serve(void *argument) {
    int connection = (int)(intptr_t)argument;
    char data[65536];
    for (ssize_t length; (length = read(connection, data, sizeof data)) > 0;) {
        long start = now_ns();
        nanosleep(&pause_before_answer, NULL);
        report("{\"held\": %ld}", now_ns() - start);
        if (send(connection, data, (size_t)length, MSG_NOSIGNAL) != length)
            break;
    }
    close(connection);
    return NULL;
}

static void *accept_all(void *listener) {
    for (int connection; (connection = accept(*(int *)listener, NULL, NULL)) >= 0;)
        pthread_detach(start_thread(serve, (void *)(intptr_t)connection));
    err(1, "accept");
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "responder ADDRESS PAUSE_MS");
    pause_before_answer.tv_nsec = number(argv[2]) * MILLISECOND;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *address;
    if (getaddrinfo(argv[1], "0", &hints, &address) != 0)
        errx(2, "not an address: %s", argv[1]);
    static int listener;
    listener = socket(address->ai_family, SOCK_STREAM, 0);
    // The port is at the same place in both families.
    struct sockaddr_in6 bound = {0};
    if (bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, 64) != 0 ||
        getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) != 0)
        err(1, "cannot listen");
    freeaddrinfo(address);
    start_thread(accept_all, &listener);
    dprintf(STDOUT_FILENO, "%d\n", ntohs(bound.sin6_port));
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    return 0;
}
