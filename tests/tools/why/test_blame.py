"""What `useq why` says of a cause that it has found, where that takes a machine to itself."""

from pathlib import Path

import pytest

from harness.output import Json
from harness.places import USEQ
from harness.process import Process, run
from harness.setups.network import private_network
from why.faults import PORT, Stage

pytestmark = pytest.mark.guest("6.1")


def test_a_kill_by_the_machine_is_not_put_down_to_a_limit_that_is_being_met() -> None:
    with Stage() as stage:
        disk = stage.slow_disk(completion_nsec=2_000_000)
        victim = stage.start_script("browser", disk.path, memory_max="24M")
        victim.wait_for_number("memory.events", "max", 1)
        Path(f"/proc/{victim.process.pid}/oom_score_adj").write_text("1000")
        with Process([USEQ, "why", "-f", "json", "-d", "2s"]) as why:
            why.wait_for('"run"')
            Path("/proc/sysrq-trigger").write_text("f")
            finding = why.finish().of_type("finding")[0]
    assert (finding["cause"], finding["pid"]) == ("oom-kill", victim.process.pid)
    assert finding["summary"].startswith("the machine ran out of memory")


def first_finding(*flags: object) -> Json:
    return run("why", "-f", "json", "-d", "2s", *flags).of_type("finding")[0]


def test_a_want_of_inotify_watches_is_no_full_disk() -> None:
    setting = Path("/proc/sys/fs/inotify/max_user_watches")
    with Stage() as stage:
        stage.callback(setting.write_text, setting.read_text())
        setting.write_text("2")
        finding = first_finding("-p", stage.start_script("watcher").process.pid)
    assert finding["cause"] == "limit-reached"
    assert finding["culprit"]["limit"] == "fs.inotify.max_user_watches"


def test_a_connection_that_lost_packets_before_the_run_is_not_blamed() -> None:
    with Stage() as stage:
        with private_network() as network:
            stage.start_script("quick-server", PORT)
            network.impair("loss 30%")
            former = stage.start_script("former-client", PORT)
            stage.start_script("clients", PORT)
        output = run("why", "-f", "json", "-d", "2s", "-p", former.process.pid)
    assert "packet-loss" not in {finding["cause"] for finding in output.of_type("finding")}
