// Asks the kernel for a list over netlink.
#pragma once

#include <libmnl/libmnl.h>

// Null when it cannot be opened. mnl_socket_close() closes it.
struct mnl_socket *netlink_open(int protocol);
// Calls `take` with each message of the answer. A list that the kernel refuses is empty.
void netlink_dump(struct mnl_socket *netlink, uint16_t type, const void *request, size_t size,
                  mnl_cb_t take, void *argument);
