"""Programs that useq and Debian's bpftrace must answer alike."""
