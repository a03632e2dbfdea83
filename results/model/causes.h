// The causes that a finding can name.
#pragma once

// A cause comes before those that it can pass for. Of two that are equally severe, the earlier is
// put first.
#define CAUSES(X)                                                                                  \
    X(OOM_KILL, "oom-kill")                                                                        \
    X(DISK_ERRORS, "disk-errors")                                                                  \
    X(LIMIT_REACHED, "limit-reached")                                                              \
    X(STOPPED, "stopped")                                                                          \
    X(DEADLOCK, "deadlock")                                                                        \
    X(MEMORY_PRESSURE, "memory-pressure")                                                          \
    X(CPU_THROTTLING, "cpu-throttling")                                                            \
    X(GC_PAUSE, "gc-pause")                                                                        \
    X(DATABASE_LOCK, "database-lock")                                                              \
    X(SLOW_DNS, "slow-dns")                                                                        \
    X(RETRY_STORM, "retry-storm")                                                                  \
    X(BUSY_POLLING, "busy-polling")                                                                \
    X(LISTEN_OVERFLOW, "listen-overflow")                                                          \
    X(PACKET_LOSS, "packet-loss")                                                                  \
    X(DELAYED_ACK, "delayed-ack")                                                                  \
    X(PROCESS_CHURN, "process-churn")                                                              \
    X(SLOW_SYNC, "slow-sync")                                                                      \
    X(SMALL_IO, "small-io")                                                                        \
    X(DISK_SATURATION, "disk-saturation")                                                          \
    X(CPU_SATURATION, "cpu-saturation")                                                            \
    X(SLOW_STATEMENT, "slow-statement")                                                            \
    X(POOL_EXHAUSTED, "pool-exhausted")                                                            \
    X(INTERPRETER_LOCK, "interpreter-lock")                                                        \
    X(LOCK_CONTENTION, "lock-contention")                                                          \
    X(BACK_PRESSURE, "back-pressure")                                                              \
    X(STALL, "stall")                                                                              \
    X(HOT_THREAD, "hot-thread")                                                                    \
    X(DEPENDENCY_WAIT, "dependency-wait")                                                          \
    X(MEMORY_LEAK, "memory-leak")                                                                  \
    X(DESCRIPTOR_LEAK, "descriptor-leak")                                                          \
    X(THREAD_LEAK, "thread-leak")                                                                  \
    X(NO_CAUSE, "none")

#define AS_ENUMERATOR(cause, name) cause,
typedef enum { CAUSES(AS_ENUMERATOR) CAUSE_COUNT } Cause;
#undef AS_ENUMERATOR

#define AS_NAME(cause, name) name,
static const char *const cause_names[CAUSE_COUNT] = {CAUSES(AS_NAME)};
#undef AS_NAME
