// Looks up shop.test and other.test with libc's resolver. Usage: resolve PORT COUNT udp|tcp
#include <arpa/inet.h>
#include <netdb.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 4 || res_init() != 0)
        return 1;
    // Only the test's own server is asked.
    _res.nscount = 1;
    _res.nsaddr_list[0] =
        (struct sockaddr_in){AF_INET, htons((uint16_t)(int)strtol(argv[1], NULL, 10)),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    _res.options |= RES_NORELOAD | (strcmp(argv[3], "tcp") == 0 ? RES_USEVC : 0);
    for (int i = 0; i < (int)strtol(argv[2], NULL, 10); i++) {
        struct addrinfo *found = NULL;
        if (getaddrinfo("shop.test.", NULL, NULL, &found) != 0)
            return 1;
        freeaddrinfo(found);
        if (getaddrinfo("other.test.", NULL, NULL, &found) == 0)
            return 1;
    }
    return 0;
}
