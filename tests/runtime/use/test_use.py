"""`useq use` beside mpstat, iostat, sar, free and df; its command line; and its next commands."""

import json
import os
import shlex
import subprocess

import pytest
from harness import USEQ, Process, run, spawn, workload
from harness.inputs.counters import Machine
from harness.inputs.troubles import TROUBLES, report_on
from harness.process import with_frozen
from harness.use import Report, strain, sweep


def close_to(truth, points=0.0):
    return pytest.approx(truth, rel=0.05, abs=points / 100)


def beside(resource, *tool):
    """The tool is useq's command, so that the two watch the same three seconds."""
    output = run("use", resource, "-f", "json", "-c", shlex.join([*tool, "3", "1"]),
                 env={"LC_ALL": "C"})
    return Report.of(output), output.stderr


def statistics(text):
    return json.loads(text)["sysstat"]["hosts"][0]["statistics"][-1]


def test_cpus_agree_with_mpstat():
    with strain("cpu", 1):
        report, text = beside("cpu", "mpstat", "-o", "JSON", "-P", "ALL")
    busy = {row["cpu"]: 1 - (row["idle"] + row["iowait"] + row["steal"]) / 100
            for row in statistics(text)["cpu-load"]}
    row = report.row("cpu")
    assert row["utilization"] == close_to(busy.pop("all"), points=2)
    assert row["readings"]["hottest_busy"] == close_to(max(busy.values()), points=2)


def test_a_disk_agrees_with_iostat(loop_device):
    with strain("disk", 2, loop_device.path):
        report, text = beside("disk", "iostat", "-o", "JSON", "-xyd", loop_device.name)
    [truth], row = statistics(text)["disk"], report.row("disk", loop_device.name)
    assert truth["r/s"] > 0
    assert row["utilization"] == close_to(truth["util"] / 100, points=2)
    assert row["saturation"] == close_to(truth["aqu-sz"], points=2)
    assert row["readings"]["reads"] == close_to(truth["r/s"])
    assert row["readings"]["read_bytes"] == close_to(truth["rkB/s"] * 1024)
    assert row["readings"]["latency"] / 1e6 == close_to(truth["r_await"], points=1)


def test_an_interface_agrees_with_sar_but_claims_no_share_of_an_unknown_speed(network):
    with strain("udp", 1000):
        report, text = beside("net", "sar", "-n", "DEV", f"--iface={network.device}")
    lines = [line.split() for line in text.splitlines()]
    names, figures = next(line for line in lines if "IFACE" in line)[2:], lines[-1][2:]
    truth, row = dict(zip(names, map(float, figures))), report.row("net", network.device)
    assert truth["rxkB/s"] > 0 and row["utilization"] is None
    assert row["readings"]["rx_bytes"] == close_to(truth["rxkB/s"] * 1024)
    assert row["readings"]["packets"] == close_to(truth["rxpck/s"] + truth["txpck/s"])


def test_a_links_speed_is_that_of_useqs_own_network_namespace(network):
    """/sys is still the one that was mounted outside it."""
    subprocess.run("ip link add eth0 type veth peer name eth1".split(), check=True)
    report = Report.of(run("use", "net", "-d", "10ms", "-f", "json"))
    assert report.row("net", "eth0")["readings"]["speed"] == 10_000 * 125_000


@pytest.mark.parametrize("trouble", sorted(set(TROUBLES) - {"machine checks"}))
def test_the_next_command_runs(trouble, tmp_path):
    """On a command of the test's own, in place of the saved machine's process or cgroup."""
    useq, flag, program, *rest = shlex.split(report_on(trouble, Machine(tmp_path)).next)
    assert (useq, flag, *rest[:2]) == ("useq", "-e", "-d", "10s")
    output = run("-f", "json", "-e", program, "-d", "10s", command=["true"])
    assert not output.errors and output.of_type("end")


def test_no_bpf_is_loaded_and_no_program_run():
    output = run("use", "-d", "0.1s", under=["strace", "-f", "-e", "trace=execve,bpf"])
    assert output.stderr.count("execve(") == 1 and "bpf(" not in output.stderr


def test_memory_agrees_with_free(tmp_path):
    frozen = with_frozen(tmp_path, "/proc/meminfo")
    words = spawn([*frozen, "free", "-b"]).stdout.splitlines()[1].split()
    share = sweep("memory", "-d", "50ms", under=frozen).row("memory")["utilization"]
    assert share == pytest.approx(1 - int(words[6]) / int(words[1]), abs=0.001)


def test_file_systems_agree_with_df():
    rows = Report.of(run("use", "fs", "-d", "0.1s", "-f", "json")).rows("fs")
    fields = subprocess.check_output(["df", "-B1", "--output=size,pcent,ipcent", "/"], text=True)
    size, space, inodes = fields.split()[-3:]
    assert rows["/"]["readings"]["size"] == int(size)
    assert rows["/"]["utilization"] == pytest.approx(
        max(int(share.strip("%-") or 0) for share in (space, inodes)) / 100, abs=0.02)


@pytest.mark.unprivileged
def test_windows_follow_one_another_until_the_duration():
    output = run("use", "cpu", "memory", "every", "100ms", "-d", "0.45s", "-f", "json")
    windows, [end] = output.of_type("use"), output.of_type("end")
    assert output.records[0]["program"] == "useq use cpu memory every 100ms"
    assert 1 <= len(windows) <= 5
    assert 0.44 <= sum(window["seconds"] for window in windows) <= end["seconds"]
    assert all([row["resource"] for row in window["rows"]] == ["cpu", "memory"]
               for window in windows)


@pytest.mark.unprivileged
def test_ctrl_c_prints_the_last_window():
    with Process([USEQ, "use", "memory", "every", "50ms", "-f", "json"]) as process:
        process.wait_for('"type":"use"')
        assert [record["type"] for record in process.stop().records[-2:]] == ["use", "end"]


@pytest.mark.unprivileged
def test_a_reader_that_leaves_ends_the_run():
    output = spawn(["sh", "-c", f"{USEQ} use memory every 50ms | head -n 1"])
    assert output.stdout.startswith("use ") and not output.stderr


@pytest.mark.unprivileged
def test_a_command_is_the_window():
    assert Report.of(run("use", "-f", "json", "-c", "sleep 1.2")).record["seconds"] >= 1.2
    assert "exited with status 1" in run("use", "-c", "false").stderr


@pytest.mark.unprivileged
def test_verbose_gives_each_threshold_its_reason():
    [sheet] = run("use", "-v", "-d", "1ms", "-f", "json").of_type("sheet")
    assert all(row["threshold"] and row["value"] > 0 and row["reason"] for row in sheet["rows"])


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments, words", [
    ("dsk", "did you mean `disk`"), ("network", "did you mean `net`"), ("gpu0x", "cpu, memory"),
    ("5", "`every 5`"), ("every", "needs a duration"), ("every soon", "takes a duration"),
    ("every 1ms", "at least 10ms"), ("every 1s every 2s", "only once"), ("-e x", "no program"),
    ("-p 4194303", "no process"), ("-o /no/such/folder/x", "cannot write")])
def test_a_slip_is_a_clear_error(arguments, words):
    output = run("use", *arguments.split(), status=1)
    assert words in output.stderr and not output.stdout


def test_a_target_s_memory_and_its_limit_stand_beside_the_machine_s():
    holder = shlex.join(map(str, workload("pages", "hold", 48)))
    script = f"ulimit -v {200 << 10}; exec 3<&0; {holder} <&3 & {holder}; wait"
    with Process(["sh", "-c", script]) as shell:
        shell.wait_until(lambda: shell.stdout.count("ready") == 2)
        report = sweep("memory", "-d", "0.1s", "-p", shell.pid)
    machine, target = report.row("memory")["readings"], report.row("memory", "target")["readings"]
    assert {row["resource"] for row in report.record["rows"]} == {"memory"}
    assert machine["total"] == pytest.approx(
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), rel=1e-4)
    assert target["resident"] == pytest.approx(2 * 48 << 20, abs=8 << 20)
    assert (target["processes"], target["mapped_limit"]) == (3, 200 << 20)
    assert 48 << 20 <= target["mapped"] < 100 << 20
