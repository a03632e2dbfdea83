#include "host/proc/network.h"
#include "runtime/use/resource.h"

enum {
    LISTEN_OVERFLOWS,
    SYN_QUEUE_DROPS,
    BACKLOG_DROPS,
    SENT,
    RETRANSMITS,
    BAD_SEGMENTS,
    FAILED_CONNECTS,
    RESETS,
    ESTABLISHED,
    MEMORY_SHARE,
    FIGURE_COUNT
};

static const FigureKind kinds[FIGURE_COUNT] = {[ESTABLISHED] = FIGURE_GAUGE, FIGURE_GAUGE};

static void read_namespace(Watch *watch, const char *folder, const char *instance) {
    CounterFiles *files = &watch->sampler->files;
    double figures[FIGURE_COUNT];
    const char *text = counter_file(files, "%s/netstat", folder);
    figures[LISTEN_OVERFLOWS] = parse_protocol_counter(text, "TcpExt", "ListenOverflows");
    figures[SYN_QUEUE_DROPS] = parse_protocol_counter(text, "TcpExt", "TCPReqQFullDrop");
    figures[BACKLOG_DROPS] = parse_protocol_counter(text, "TcpExt", "TCPBacklogDrop");
    text = counter_file(files, "%s/snmp", folder);
    figures[SENT] = parse_protocol_counter(text, "Tcp", "OutSegs");
    figures[RETRANSMITS] = parse_protocol_counter(text, "Tcp", "RetransSegs");
    figures[BAD_SEGMENTS] = parse_protocol_counter(text, "Tcp", "InErrs");
    figures[FAILED_CONNECTS] = parse_protocol_counter(text, "Tcp", "AttemptFails");
    figures[RESETS] = parse_protocol_counter(text, "Tcp", "EstabResets");
    figures[ESTABLISHED] = parse_protocol_counter(text, "Tcp", "CurrEstab");
    double pages = parse_sockstat(counter_file(files, "%s/sockstat", folder), "TCP", "mem");
    figures[MEMORY_SHARE] =
        pages / nth_number(counter_file(files, "/proc/sys/net/ipv4/tcp_mem"), 2);
    watch_observe(watch, instance, figures);
}

static void read_tcp(Watch *watch) {
    read_namespace(watch, "/proc/net", "all");
    const char *folder = sampler_target_network(watch->sampler);
    if (folder)
        read_namespace(watch, folder, "target");
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    (void)instance;
    return (Measures){mean_of(stretch, MEMORY_SHARE),
                      mean_of(stretch, LISTEN_OVERFLOWS) + mean_of(stretch, SYN_QUEUE_DROPS) +
                          mean_of(stretch, BACKLOG_DROPS),
                      count_of(stretch, RETRANSMITS) + count_of(stretch, BAD_SEGMENTS)};
}

static void judge_drops(Judgement *judgement) {
    const Stretch *window = judgement->window;
    double listen = mean_of(window, LISTEN_OVERFLOWS) + mean_of(window, SYN_QUEUE_DROPS);
    double backlog = mean_of(window, BACKLOG_DROPS);
    const char *listen_shown = judgement_note(judgement, "listen_drops", UNIT_RATE, listen);
    const char *backlog_shown = judgement_note(judgement, "backlog_drops", UNIT_RATE, backlog);
    if (listen > 0)
        judgement_say(judgement, "full listen queues drop %s", listen_shown);
    if (backlog > 0)
        judgement_say(judgement, "full socket backlogs drop %s", backlog_shown);
    if (reaches(judgement->row.saturation.mean, THRESHOLD_TCP_DROPS))
        judgement_find(judgement, VERDICT_SATURATED,
                       listen >= backlog ? LEAD_TCP_LISTEN : LEAD_TCP_BACKLOG);
    if (reaches(judgement->row.utilization.mean, THRESHOLD_FULL)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_TCP_BACKLOG);
        judgement_say(judgement, "its memory is at the limit of net.ipv4.tcp_mem");
    }
}

static void judge(Judgement *judgement) {
    const Stretch *window = judgement->window;
    double established = judgement->instance->latest[ESTABLISHED];
    if (isnan(established)) {
        judgement_say(judgement, "/proc/net/snmp cannot be read");
        return;
    }
    double sent = mean_of(window, SENT), again = mean_of(window, RETRANSMITS);
    double bad = mean_of(window, BAD_SEGMENTS);
    const char *share =
        judgement_note(judgement, "retransmit_share", UNIT_SHARE, again / (sent + again));
    judgement_note(judgement, "established", UNIT_NONE, established);
    judgement_note(judgement, "retransmits", UNIT_RATE, again);
    judgement_note(judgement, "bad_segments", UNIT_RATE, bad);
    judgement_note(judgement, "failed_connects", UNIT_RATE, mean_of(window, FAILED_CONNECTS));
    judgement_note(judgement, "resets", UNIT_RATE, mean_of(window, RESETS));
    judgement_say(judgement, "%.0f established, segments out %s", established,
                  judgement_note(judgement, "segments", UNIT_RATE, sent));
    judge_drops(judgement);
    bool is_losing = is_losing_segments(again + bad, sent);
    // What a full queue drops is sent again, and the queue is the news.
    if (is_losing && judgement->row.verdict != VERDICT_SATURATED)
        judgement_find(judgement, VERDICT_ERRORS, LEAD_RETRANSMITS);
    if (again > 0)
        judgement_say(judgement, "%s retransmitted%s", share,
                      is_losing ? "" : ", too few to matter");
    if (bad > 0)
        judgement_say(judgement, "bad segments: %.0f", count_of(window, BAD_SEGMENTS));
}

const ResourceRecord tcp_record = {
    kinds,    FIGURE_COUNT,       QUARTER_SECOND, THRESHOLD_TCP_MEMORY, THRESHOLD_TCP_DROPS,
    read_tcp, .measure = measure, judge};
