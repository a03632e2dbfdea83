#include "host/kernel/stop_signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "host/kernel/machine.h"

// NOLINTNEXTLINE(*-non-const-global-variables): signals are the whole process's
static bool was_taken, was_typed;

int stop_signals_open(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    // A blocked signal is delivered even if it is ignored, which would defeat nohup.
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    if (fd >= 0)
        sigprocmask(SIG_BLOCK, &signals, NULL);
    return fd;
}

int stop_signals_take(int fd) {
    int found = 0;
    for (struct signalfd_siginfo signal; read(fd, &signal, sizeof signal) > 0;) {
        found = (int)signal.ssi_signo;
        was_typed |= found == SIGINT && signal.ssi_code == SI_KERNEL;
    }
    was_taken |= found != 0;
    return found;
}

bool stop_signals_came(void) {
    return was_taken || machine_stop_is_pending();
}

bool stop_signals_came_from_terminal(void) {
    return was_typed;
}
