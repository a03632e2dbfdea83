#include "host/proc/link.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/proc/scan.h"

enum { BYTES_PER_MEGABIT = 125000 };

// Drivers write an unknown speed as 0, or as -1 in 16 or 32 bits.
static Link link_of(double megabits, bool is_half_duplex) {
    bool is_known = megabits > 0 && megabits != UINT16_MAX && megabits < UINT32_MAX;
    return (Link){is_known ? megabits * BYTES_PER_MEGABIT : NAN, is_half_duplex};
}

static Link read_saved_link(CounterFiles *files, const char *interface) {
    double megabits = nth_number(counter_file(files, "/sys/class/net/%s/speed", interface), 0);
    const char *duplex = counter_file(files, "/sys/class/net/%s/duplex", interface);
    return link_of(megabits, duplex && starts_with(duplex, "half"));
}

// /sys shows the network namespace of whoever mounted it, so after nsenter its eth0 is another.
Link read_link(CounterFiles *files, const char *interface) {
    if (files->saved)
        return read_saved_link(files, interface);
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_read = fd >= 0 && ioctl(fd, SIOCETHTOOL, &request) == 0;
    if (fd >= 0)
        close(fd);
    return is_read ? link_of((uint32_t)settings.speed_hi << 16 | settings.speed,
                             settings.duplex == DUPLEX_HALF)
                   : (Link){NAN, false};
}

// Virtual devices claim a speed, and then beat it. Some drivers also update their counters only
// every second or two, which a short stretch would take for a burst.
double link_share(Link link, double received, double sent) {
    const double max_credible = 1.1;
    double share = (link.is_half_duplex ? received + sent : fmax(received, sent)) / link.speed;
    return share > max_credible ? NAN : at_most_all(share);
}
