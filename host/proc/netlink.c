#include "host/proc/netlink.h"

#include <stdalign.h>
#include <string.h>

// The most that the kernel puts in one part of a dump.
enum { LARGEST_REPLY = 32768 };

struct mnl_socket *netlink_open(int protocol) {
    return mnl_socket_open2(protocol, SOCK_CLOEXEC);
}

void netlink_dump(struct mnl_socket *netlink, uint16_t type, const void *request, size_t size,
                  mnl_cb_t take, void *argument) {
    alignas(struct nlmsghdr) char buffer[LARGEST_REPLY];
    struct nlmsghdr *header = mnl_nlmsg_put_header(buffer);
    header->nlmsg_type = type;
    header->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    memcpy(mnl_nlmsg_put_extra_header(header, size), request, size);
    ssize_t length = mnl_socket_sendto(netlink, header, header->nlmsg_len);
    while (length > 0) {
        length = mnl_socket_recvfrom(netlink, buffer, sizeof buffer);
        if (length > 0 && mnl_cb_run(buffer, (size_t)length, 0, 0, take, argument) != MNL_CB_OK)
            return;
    }
}
