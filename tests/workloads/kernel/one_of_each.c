// Does one of each thing that the classic tracing tools watch for, and reports what it did.
#include <arpa/inet.h>
#include <netdb.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../workload.h"

static void must(long result, const char *what) {
    if (result < 0)
        err(1, "%s", what);
}

static void use_files(void) {
    struct stat status;
    if (open("/no/such/entry", O_RDONLY) >= 0 || stat_the_oldest_way("/dev/null/x", &status) == 0)
        errx(1, "a missing file exists");
    int fd = open("/dev/zero", O_RDONLY);
    must(fd, "/dev/zero");
    char byte = 0;
    for (int i = 0; i < 500; i++)
        must(read(fd, &byte, 1), "read");
    fdatasync(fd);
    close(fd);
}

static int port_of(int fd, struct sockaddr_in *address) {
    socklen_t size = sizeof *address;
    must(getsockname(fd, (struct sockaddr *)address, &size), "getsockname");
    return ntohs(address->sin_port);
}

// Sends 3 KiB from 127.0.0.1 to 127.0.0.2.
static void use_tcp(int *client_port, int *server_port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    must(listener, "socket");
    must(client, "socket");
    must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    must(listen(listener, 17), "listen");
    *server_port = port_of(listener, &address);
    must(connect(client, (struct sockaddr *)&address, sizeof address), "connect");
    *client_port = port_of(client, &address);
    int server = accept(listener, NULL, NULL);
    must(server, "accept");
    char bytes[3 << 10] = "";
    must(send(client, bytes, sizeof bytes, 0), "send");
    must(recv(server, bytes, sizeof bytes, MSG_WAITALL), "recv");
    close(client);
    close(server);
    close(listener);
}

static void use_unix_socket(void) {
    int ends[2];
    char bytes[] = "ping\1";
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    must(write(ends[0], bytes, sizeof bytes - 1), "write");
    must(read(ends[1], bytes, sizeof bytes), "read");
}

static pid_t run_child(void) {
    char path[] = "/bin/true", first[] = "one", second[] = "two";
    pid_t child = fork();
    must(child, "fork");
    if (!child)
        must(execv(path, (char *[]){path, first, second, NULL}), path);
    must(waitpid(child, NULL, 0), "waitpid");
    return child;
}

// A numeric host asks no name server.
static void resolve(void) {
    char host[] = "127.0.0.9";
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        errx(1, "cannot resolve %s", host);
    freeaddrinfo(found);
}

static void *idle(void *nothing) {
    return nothing;
}

int main(void) {
    int client_port = 0, server_port = 0;
    use_files();
    use_tcp(&client_port, &server_port);
    use_unix_socket();
    resolve();
    pthread_join(start_thread(idle, NULL), NULL);
    pid_t child = run_child();
    must(kill(getpid(), SIGCONT), "kill");
    must(syscall(SYS_nanosleep, &(struct timespec){0, 25L * MILLISECOND}, NULL), "nanosleep");
    must(syscall(SYS_setuid, getuid()), "setuid");
    report("{\"pid\": %d, \"ppid\": %d, \"child\": %d, \"client\": %d, \"server\": %d}", getpid(),
           getppid(), child, client_port, server_port);
    return 0;
}
