#include "tools/lab/sockets.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 512 };

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int socket_listen(uint16_t *port) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, ROOMY_BACKLOG) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        close(fd);
        return -1;
    }
    *port = ntohs(address.sin_port);
    return fd;
}

int socket_connect(const Workload *workload, Service peer, int flags) {
    struct sockaddr_in address = loopback(workload->services[peer].port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    require(fd >= 0, "make a socket");
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EINPROGRESS,
            "connect");
    return fd;
}

bool socket_send(int fd) {
    const char message[MESSAGE_SIZE] = {0};
    return send(fd, message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

bool socket_receive(int fd) {
    char message[MESSAGE_SIZE];
    bool is_received = recv(fd, message, sizeof message, MSG_WAITALL) == sizeof message;
    // An acknowledgement that waited for the reply would make a slow server look like a slow link.
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return is_received;
}

void socket_serve(const Workload *workload, Service service, Task *task, void *state) {
    for (;;) {
        int fd = accept(workload->services[service].listener, NULL, NULL);
        require(fd >= 0, "accept a connection");
        while (socket_receive(fd)) {
            task(workload, state);
            socket_send(fd);
        }
        close(fd);
    }
}
