#include "host/proc/network.h"

#include <string.h>

NetDev parse_net_dev(Arena *arena, const char *text) {
    NetDev interfaces = {0};
    for (const char *line = text; line; line = next_line(line)) {
        const char *name = line + strspn(line, " "), *at = name + strcspn(name, ":\n");
        if (*at != ':')
            continue;
        InterfaceCounters interface = {.name = arena_strndup(arena, name, (size_t)(at++ - name))};
        for (size_t i = 0; i < NET_FIELD_COUNT; i++)
            interface.fields[i] = scan_count(&at);
        if (!isnan(interface.fields[NET_FIELD_COUNT - 1]))
            vec_push(arena, &interfaces, interface);
    }
    return interfaces;
}

// Some drivers still count in 32 bits. Bytes then wrap long before packets do, where a reset takes
// both back.
InterfaceCounters interface_increase(const InterfaceCounters *before,
                                     const InterfaceCounters *after) {
    InterfaceCounters increase = *after;
    bool was_reset = after->fields[NET_RX_PACKETS] < before->fields[NET_RX_PACKETS] ||
                     after->fields[NET_TX_PACKETS] < before->fields[NET_TX_PACKETS];
    for (size_t i = 0; i < NET_FIELD_COUNT; i++)
        increase.fields[i] = (was_reset ? counter_increase : counter_increase_32)(before->fields[i],
                                                                                  after->fields[i]);
    return increase;
}

double interface_drops(const InterfaceCounters *increase) {
    const double *of = increase->fields;
    return fmax(of[NET_RX_DROPS], of[NET_RX_FIFO]) + fmax(of[NET_TX_DROPS], of[NET_TX_FIFO]);
}

double interface_errors(const InterfaceCounters *increase) {
    const double *of = increase->fields;
    return fmax(of[NET_RX_ERRORS], of[NET_RX_FRAME]) + fmax(of[NET_TX_ERRORS], of[NET_TX_CARRIER]);
}

// Its place among the words of a line, or SIZE_MAX.
static size_t column_of(const char *line, const char *name) {
    for (size_t column = 0; line && *line && *line != '\n'; column++) {
        line += strspn(line, " ");
        size_t length = strcspn(line, " \n");
        if (length == strlen(name) && starts_with(line, name))
            return column;
        line += length;
    }
    return SIZE_MAX;
}

double parse_protocol_counter(const char *text, const char *protocol, const char *name) {
    const char *header = after_label(text, protocol);
    size_t column = column_of(header, name);
    return column == SIZE_MAX ? NAN : nth_number(after_label(next_line(header), protocol), column);
}

double parse_sockstat(const char *text, const char *protocol, const char *name) {
    const char *line = after_label(text, protocol);
    size_t column = column_of(line, name);
    return column == SIZE_MAX ? NAN : nth_number(line, column + 1);
}

static double parse_per_cpu_column(const char *text, size_t column) {
    double total = text ? 0 : NAN;
    for (const char *line = text; line; line = next_line(line)) {
        const char *at = line;
        for (size_t i = 0; i < column; i++)
            scan_hex(&at);
        total += scan_hex(&at);
    }
    return fmod(total, 0x1p32);
}

double parse_per_cpu_counter(const char *text, const char *name) {
    size_t column = column_of(text, name);
    return column == SIZE_MAX ? NAN : parse_per_cpu_column(next_line(text), column);
}
