"""What a test sets up for useq to trace: disks, networks, containers, servers and runtimes."""
