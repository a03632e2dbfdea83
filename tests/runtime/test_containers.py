"""`container`, `pod` and `unit`, as fields and as targets. Podman's containers are real."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import Process, query, run, spawn, start, workload
from harness.places import BREAKPOINT
from harness.inputs.samples import SEEK
from harness.output import tables
from harness.process import wait_for_catching_up
from harness.setups.containers import (Podman, docker_group, empty_machine, inside,
                                       make_group, pod_group, release, remove_group, run_tenant)

SHOWN = 'name == "lseek" && comm == "tenant"'


@pytest.fixture
def machine():
    with empty_machine():
        yield
    shutil.rmtree("/run/containerd", ignore_errors=True)


def is_probed(pid):
    [address] = re.findall(r"(\w+) T mark\n", spawn(["nm", *workload("tenant")]).stdout)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), len(BREAKPOINT), int(address, 16)) == BREAKPOINT


@pytest.mark.guest("6.12")
def test_a_real_container_is_probed_in_its_own_root_across_a_restart(machine, tmp_path):
    podman = Podman(tmp_path)
    web, twin = podman.run("web", 1, 3), podman.run("web-2", 2, 5)
    with Process([podman.root / "app/tenant", 3, 7, "wait"]) as outsider, start(
            "uprobe:/app/tenant:mark: count() by container, arg0",
            "--container", "web", "--container", "web-2") as tracer:
        bystander = outsider.pid
        assert is_probed(web) and not is_probed(bystander)
        release(web)
        release(twin)
        podman("start", "web")
        web = podman.pid_of("web")
        tracer.wait_until(lambda: is_probed(web))
        assert not is_probed(bystander)
        release(web)
        release(bystander)
        output = tracer.stop()
    # The three share one file, so a probe for each would count every call again.
    assert output.rows == [{"container": "web", "arg0": 1, "count()": 6},
                           {"container": "web-2", "arg0": 2, "count()": 5}]
    assert "another copy" not in output.stderr


@pytest.mark.slow
@pytest.mark.guest("6.12")
def test_a_restart_with_another_copy_of_the_program_is_reported(machine, tmp_path):
    def in_image(name):
        (tmp_path / name).mkdir()
        shutil.copy(*workload("tenant"), tmp_path / name)
        # The first exec in the cgroup must be the container's program.
        enter = "import os, sys; open(sys.argv[1], 'w').write('0'); os.chroot(sys.argv[2]); " \
                "os.execv('/tenant', ['tenant', '1', '1', 'wait'])"
        return Process(["python3", "-S", "-c", enter, group / "cgroup.procs", tmp_path / name])

    def has_started(process):
        return Path(f"/proc/{process.pid}/comm").read_text() == "tenant\n"

    group = docker_group("web", 1)
    with in_image("old") as old:
        old.wait_until(lambda: has_started(old))
        with start("check uprobe:/tenant:mark: count() < 9", "--container", "web") as tracer:
            release(old.pid)
            group = docker_group("web", 2)
            with in_image("new") as new:
                new.wait_until(lambda: has_started(new))
                wait_for_catching_up(tracer)
                assert "another copy of /tenant" in tracer.stop(status=3).stderr


@pytest.mark.guest("6.1")
@pytest.mark.slow
def test_a_real_rootless_container_starts_during_the_run(machine):
    with tempfile.TemporaryDirectory() as folder:
        podman = Podman(Path(folder), is_rootless=True)
        program = f"""syscall: count() by container where {SHOWN}
                      {SEEK}: sum(args.offset) where container == "mine" && comm == "tenant" """
        with start(program) as tracer:
            mine = podman.run("mine", 2, 5)
            wait_for_catching_up(tracer)
            release(mine)
            output = tracer.stop()
    assert output.rows == [{"container": "mine", "count()": 5}, {"sum(args.offset)": 10}]


@pytest.mark.guest("6.1", "6.12")
def test_names_are_keys_and_filters_and_are_saved(machine, tmp_path):
    old = docker_group("web", 1)
    program = f"""
        syscall: count() by container, pod, unit where {SHOWN}
        syscall: count(container == "web") as web, count(container != "web") as others,
          count(container == null) as outside, count(strcontains(pod, "/cart-")) as carts,
          count(unit == "db") as db where {SHOWN}
        process.exit: trace(container) where comm == "tenant" && pod != null"""
    with start(program, "--save", tmp_path / "run.json") as tracer:
        # Another container takes the name, as when one is deployed again.
        run_tenant(old, 0, 1)
        remove_group(old)
        groups = [docker_group("web", 2), pod_group("shop", "cart-7d9f", "app", 3),
                  make_group("system.slice/db.service"), make_group("plain")]
        wait_for_catching_up(tracer)
        for group, times in zip(groups, [2, 4, 8, 16]):
            run_tenant(group, 0, times)
            remove_group(group)
        shutil.rmtree("/var/lib/docker")
        output = tracer.stop()
    by_name, [counts] = tables(output)
    assert [tuple(row.values()) for row in by_name] == [
        (None, None, None, 16), (None, None, "db.service", 8), ("app", "shop/cart-7d9f", None, 4),
        ("web", None, f"docker-{'2' * 64}.scope", 2), ("web", None, f"docker-{'1' * 64}.scope", 1)]
    assert counts == {"web": 3, "others": 4, "outside": 24, "carts": 4, "db": 8}
    assert output.events == [{"container": "app"}]
    assert run("report", tmp_path / "run.json", "-f", "json").rows == output.rows


@pytest.mark.guest("6.12")
def test_targets_mix_and_a_restart_needs_nothing_of_useq(machine):
    unit, other = make_group("system.slice/db.service"), make_group("system.slice/other.service")
    pod, web = pod_group("shop", "cart-7d9f", "app", 1), docker_group("web", 2)
    plain = make_group("a")
    with Process(workload("tenant", 1, 1, "wait")) as process, start(
            f'{SEEK}: count() by args.offset as value where comm == "tenant"\n'
            f"check syscall: count() < 100 where {SHOWN}", "-p", process.pid, "--unit", "db",
            "--pod", "cart-*", "--cgroup", plain, "--container", "web") as tracer:
        release(process.pid)
        wait_for_catching_up(tracer)
        tracer.popen.send_signal(signal.SIGSTOP)
        for value, group in enumerate([unit, pod, web], 2):
            remove_group(group)
            group.mkdir()
            run_tenant(group, value, value)
        run_tenant(make_group("a/below"), 5, 5)
        run_tenant(other, 6, 6)
        # This one has a new id, so only useq can tell that it is the target.
        run_tenant(docker_group("web", 3), 7, 7)
        tracer.popen.send_signal(signal.SIGCONT)
        output = tracer.stop(status=3)
    assert {row["key"]["value"]: row["values"]["count()"] for row in output.results[0]["rows"]} == {
        value: value for value in range(1, 6)}
    assert output.lost == {"probes": 1} and "before useq had its name" in output.stderr


@pytest.mark.guest("6.1")
def test_use_why_and_stat_take_and_show_names(machine):
    group = pod_group("shop", "cart-7d9f", "app", 1)
    for folder in reversed(group.parents[:4]):
        (folder / "cgroup.subtree_control").write_text("+cpu")
    (group / "cpu.max").write_text("10000 100000")

    def used():
        return int((group / "cpu.stat").read_text().split()[1]) * 1000

    with Process(inside(group, ["sh", "-c", "echo ready; while :; do :; done"])) as busy:
        busy.wait_for("ready")
        output = run("use", "cgroups", "--container", "app", "-d", "500ms", "-f", "json")
        [sweep] = output.of_type("use")
        [row] = [row for row in sweep["rows"] if row["verdict"] == "saturated"]
        assert row["evidence"].startswith("container app; pod shop/cart-7d9f; ")

        output = run("why", "--pod", "shop/cart-7d9f", "-d", "2s", "-f", "json")
        finding = output.of_type("finding")[0]
        assert finding["cause"] == "cpu-throttling"
        assert finding["culprit"].items() >= {"container": "app", "pod": "shop/cart-7d9f"}.items()

        before = used()
        counters = run("stat", "--container", "app", "-d", "500ms", "-f", "json").sheet("counters")
        figures = {row["figure"]: row["value"] for row in counters["rows"]}
        assert 0 < figures["on CPU"] < 1.5 * (used() - before)
    assert "this machine has app" in run("use", "--container", "ap", status=1).stderr


def test_a_filter_on_a_name_that_nothing_has_cannot_pass_a_check():
    output = query('check syscall: count() == 0 where container == "no-such-name"',
                   command=["true"], status=3)
    assert 'no container "no-such-name" ran' in output.stderr


@pytest.mark.parametrize("condition, words", [
    ('pod == "cart"', "namespace"), ('unit == "db*"', 'strcontains(unit, "db")'),
    ("container == comm", "a name in quotes"), ("container", "container != null")])
def test_a_filter_that_cannot_work_is_refused(condition, words):
    assert words in query(f"syscall: count() where {condition}", status=1).messages


def test_a_program_s_own_names_come_first():
    program = """source s { field unit: string; begin { emit(unit = "ms"); } }
                 macro pod() { 7 }
                 s: sum(pod) by unit where unit == "ms" """
    assert query(program, "-d", "1ms").row == {"unit": "ms", "sum(pod)": 7}


def test_only_a_use_of_the_names_adds_probes():
    def core(program):
        return run("--emit", "core", "-e", program).stdout

    assert "cgroup_mkdir" in core("syscall: count() by unit")
    assert "cgroup_mkdir" not in core("syscall: count() // in any unit or container")
