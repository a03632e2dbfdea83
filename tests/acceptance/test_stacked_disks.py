"""The disk source on devices that have bios and no requests, and on requests that are requeued."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from harness import query, workload
from harness.devices import Disk, dd, load_module, null_disk

MILLISECOND = 1_000_000
SECTORS = 65536


@contextlib.contextmanager
def mapped(target, arguments):
    load_module(f"dm_{target}")
    subprocess.run(["dmsetup", "create", "--noudevsync", "--table",
                    f"0 {SECTORS} {target} {arguments}", "stacked"], check=True)
    try:
        [folder] = Path("/sys/block").glob("dm-*")
        yield Disk(folder.name)
    finally:
        subprocess.run(["dmsetup", "remove", "--noudevsync", "stacked"], check=True)


def by_device(output):
    return {row["dev"]: row for row in output.rows}


@pytest.mark.guest
def test_a_delay_shows_on_the_mapped_device_and_not_on_the_disk_below():
    with null_disk() as below, mapped("delay", f"{below.path} 0 40") as disk:
        output = query("disk: count(), sum(bytes), min(latency), sum(latency), max(service) "
                       "by dev, op", "-a", command=workload("disk_io", "read", disk.path, 10))

    top, bottom = by_device(output)[disk.name], by_device(output)[below.name]
    assert (top["op"], top["count()"], top["sum(bytes)"]) == ("read", 10, 10 * 4096)
    assert top["min(latency)"] >= 30 * MILLISECOND
    assert top["sum(latency)"] <= output.report["total"]
    assert top["max(service)"] is None
    assert bottom["count()"] == 10
    assert bottom["sum(latency)"] <= top["sum(latency)"] - 10 * 30 * MILLISECOND


@pytest.mark.guest
def test_a_mapped_device_s_failures_have_their_errno_and_their_owner():
    # Never up, and down for an hour.
    with null_disk() as below, mapped("flakey", f"{below.path} 0 0 3600") as disk:
        output = query(f'disk: count() by comm, error where dev == "{disk.name}"',
                       command=dd(disk, 4096, 3))
    assert output.row == {"comm": "dd", "error": "EIO", "count()": 1}


def striped_array():
    load_module("raid0")
    load_module("brd", "rd_nr=2", "rd_size=16384")
    Path("/sys/module/md_mod/parameters/new_array").write_text("md0")
    settings = [("metadata_version", "none"), ("level", "raid0"), ("chunk_size", 16 << 10),
                ("raid_disks", 2)]
    for slot in range(2):
        settings += [("new_dev", f"1:{slot}"), (f"dev-ram{slot}/size", 16384),
                     (f"dev-ram{slot}/slot", slot)]
    for name, value in [*settings, ("array_state", "active")]:
        Path("/sys/block/md0/md", name).write_text(str(value))
    # The first to open it reads its partition table.
    Path("/dev/md0").open("rb").close()
    return Disk("md0")


@pytest.mark.guest
def test_a_read_that_an_md_array_splits_counts_once():
    output = query('disk: count(), sum(bytes), hist(latency) as h by comm where dev == "md0"',
                   command=dd(striped_array(), 64 << 10, 5))
    row = output.row
    assert (row["comm"], row["count()"], row["h"]["count"]) == ("dd", 5, 5)
    assert row["sum(bytes)"] == 5 * (64 << 10)


@pytest.mark.guest
def test_a_requeued_request_counts_once():
    # Every third command finds the host busy, and is sent again.
    load_module("scsi_debug", "dev_size_mb=16")
    driver = Path("/sys/bus/pseudo/drivers/scsi_debug")
    load_module("sd_mod")
    while not (found := list(driver.glob("adapter0/host*/target*/*/block/*"))) or \
            not Path("/dev", found[0].name).exists():
        os.sched_yield()
    disk = Disk(found[0].name)
    (driver / "opts").write_text("0x8000")
    (driver / "every_nth").write_text("3")
    output = query(f'disk: count(), sum(latency), sum(queue), sum(service), hist(service) as h '
                   f'where comm == "disk_io" && dev == "{disk.name}"\n'
                   'rawtracepoint:block_rq_requeue: count()', "-a",
                   command=workload("disk_io", "read", disk.path, 30))

    requests, requeues = (result["rows"][0]["values"] for result in output.results)
    assert requeues["count()"] > 0
    assert requests["count()"] == requests["h"]["count"] == 30
    assert requests["sum(queue)"] + requests["sum(service)"] == requests["sum(latency)"]
    assert requests["sum(latency)"] <= output.report["total"]
