// TCP between the services, on 127.0.0.1 and ports that the kernel chooses.
#pragma once

#include "tools/lab/work.h"

enum { ROOMY_BACKLOG = 128 };

// The socket, or -1 with errno set.
int socket_listen(uint16_t *port);
// With SOCK_NONBLOCK among the flags, the connection may still be on its way.
int socket_connect(const Workload *workload, Service peer, int flags);
// A message of a fixed size. False if the peer has gone.
bool socket_send(int fd);
bool socket_receive(int fd);
// Answers each message to a service after doing `task`, for one client at a time.
_Noreturn void socket_serve(const Workload *workload, Service service, Task *task, void *state);
