"""Counts past 2^32. Real events would take many minutes, so the test repeats one in useq's maps."""

import ctypes
import os
import shutil

import pytest
from harness import spawn, start, workload
from harness.process import descriptors_of

LIBBPF = ctypes.CDLL("libbpf.so.1")
SHARED, PER_CPU = 1, 5
CPUS = sorted(os.sched_getaffinity(0))[:2]
ROUNDS = 20


class Table:
    def __init__(self, facts):
        self.fd = LIBBPF.bpf_map_get_fd_by_id(facts["map_id"])
        self.key_size = facts["key_size"]
        is_per_cpu = facts["map_type"] == PER_CPU
        copies = LIBBPF.libbpf_num_possible_cpus() if is_per_cpu else 1
        # A row's cells are wide, and a chunk's counts are narrow.
        cell = ctypes.c_uint64 if is_per_cpu else ctypes.c_uint32
        self.value = cell * (facts["value_size"] * copies // ctypes.sizeof(cell))

    def read(self):
        found, last, key = {}, None, ctypes.create_string_buffer(self.key_size)
        while LIBBPF.bpf_map_get_next_key(self.fd, last, key) == 0:
            last = key.raw
            found[last] = self.value()
            assert LIBBPF.bpf_map_lookup_elem(self.fd, last, found[last]) == 0
        return found

    def repeat_change(self, before, times):
        """Adds to whatever has grown by one, and wraps as the probe's own addition would."""
        for key, value in self.read().items():
            for i, old in enumerate(before.get(key, self.value())):
                value[i] += times * (value[i] == old + 1)
            assert LIBBPF.bpf_map_update_elem(self.fd, key, value, 0) == 0


def tables_of(pid):
    for facts in descriptors_of(pid):
        numbers = {name: int(word) for name, word in facts.items() if word.isdigit()}
        if numbers.get("map_type") in (SHARED, PER_CPU):
            yield Table(numbers)


# A row that is busy from the start gets chunks of its own on each CPU. Others share theirs.
@pytest.mark.parametrize("first_calls, leap", [(300, 1 << 29), (1, 1 << 28)], ids=["own", "shared"])
def test_a_bucket_counts_past_32_bits(tmp_path, first_calls, leap):
    program = shutil.copy(*workload("probed"), tmp_path)

    def call(cpu, times):
        spawn(["taskset", "-c", cpu, program, *[40] * times])

    with start(f"uprobe:{program}:f: hist(arg0) by arg0") as tracer:
        tables = list(tables_of(tracer.pid))
        for cpu in CPUS:
            call(cpu, first_calls)
        for cpu in CPUS * ROUNDS:
            before = [table.read() for table in tables]
            call(cpu, 1)
            for table, old in zip(tables, before):
                table.repeat_change(old, leap - 1)
        for table in tables:
            os.close(table.fd)
        output = tracer.stop()
    total = len(CPUS) * (first_calls + ROUNDS * leap)
    histogram = output.row["hist(arg0)"]
    assert histogram["count"] == total > 1 << 32
    assert [bucket["count"] for bucket in histogram["buckets"]] == [total]
    assert not output.lost
