"""The image that scripts/release builds, in a guest's Podman and Docker, as the manual runs it."""

import os
import re
import shlex

import pytest

from harness import Process, run, spawn, workload
from harness.places import CHECKOUT, release_build
from harness.process import HEARTBEAT_BLOCK as LIVE
from harness.process import HEARTBEAT_LINE
from harness.setups.containers import Podman, empty_machine, release
from harness.use import strain

pytestmark = [pytest.mark.slow, pytest.mark.guest("6.12")]

GUIDE = (CHECKOUT / "docs/guide/install.md").read_text().replace("\\\n", "")
# Those of the guide's first line have the least privilege, and those of its second do everything.
LEAST, WHOLE = (shlex.split(flags) for flags in re.findall(r"docker run (.*?) localhost/", GUIDE))
SEEKS = 'syscall: count() by container where name == "lseek" && comm == "tenant"'


def image():
    [found] = (release_build().parent / "dist").glob(f"*-{release_build().name}.image.tar")
    return found


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    with empty_machine():
        made = Podman(tmp_path_factory.mktemp("podman"))
        made("load", "--input", image())
        yield made


def useq(podman, flags, *arguments):
    network = [] if "--network=host" in flags else ["--network=none"]
    return Process(["podman", "run", *network, *flags, "localhost/useq", *arguments],
                   env=podman.environment, cwd="/")


def await_probes(tracer):
    tracer.wait_until(lambda: HEARTBEAT_LINE.search(tracer.stdout))


def without(flags, unwanted):
    assert unwanted in " ".join(flags)
    return " ".join(flags).replace(unwanted, "").split()


def test_the_least_privilege_traces_the_machine_and_names_a_container(podman):
    web = podman.run("web", 1, 3)
    with useq(podman, LEAST, "-f", "json", "-e", SEEKS + LIVE) as tracer:
        await_probes(tracer)
        release(web)
        spawn(workload("tenant", 2, 5))
        output = tracer.stop()
    assert output.column("container", "count()") == {"web": 3, None: 5}


def test_the_least_privilege_takes_a_container_by_name(podman):
    cart = podman.run("cart", 1, 4)
    with useq(podman, LEAST, "--container", "cart", "-f", "json", "-e", SEEKS + LIVE) as tracer:
        await_probes(tracer)
        spawn(workload("tenant", 2, 5))
        release(cart)
        output = tracer.stop()
    assert output.column("container", "count()") == {"cart": 4}


# A pod has a cgroup namespace of its own, and the DaemonSet mounts the machine's cgroups instead.
AS_A_POD = [*without(WHOLE, "--cgroupns=host"), "-v", "/sys/fs/cgroup:/sys/fs/cgroup:ro"]


@pytest.mark.parametrize("name, flags", [("pay", WHOLE), ("pod", AS_A_POD)], ids=["docker", "pod"])
def test_uprobes_and_stacks_in_another_container(podman, name, flags):
    tenant = podman.run(name, 7, 2)
    with useq(podman, flags, "--container", name, "-f", "json", "-e",
              "uprobe:/app/tenant:mark: count() by arg0, stack" + LIVE) as tracer:
        await_probes(tracer)
        release(tenant)
        row = tracer.stop().row
    assert (row["arg0"], row["count()"]) == (7, 2)
    assert (row["stack"][0], row["stack"][-2:]) == ("_start", ["main", "mark"])


def test_the_daemon_set_s_command_records_the_machine(podman, tmp_path):
    manifest = (CHECKOUT / "examples/kubernetes/useq-watch.yaml").read_text()
    arguments = re.search(r"args: \[(.*)\]", manifest)[1].split(", ")
    assert set(re.search(r"add: \[(.*)\]", manifest)[1].split(", ")) == set(
        re.findall(r"--cap-add (\w+)", " ".join(AS_A_POD)))
    podman("run", "--detach", "--name", "busy", *podman.flags, "/app/tenant", 1, 10**12)
    with useq(podman, [*AS_A_POD, "-v", f"{tmp_path}:{arguments[1]}"], *arguments) as recorder:
        def reported():
            return run("report", tmp_path, "--at", "10m ago", "--for", "20m", status=None).stdout
        recorder.wait_until(lambda: re.search(r"^ +busy ", reported(), re.M))
        assert "root" not in recorder.stop().stderr
    podman("kill", "busy")


@pytest.fixture(scope="module")
def idle(podman):
    return podman.run("idle", 1, 1)


COUNT = ["-d", "10ms", "-e", "syscall: count()"]
BY_NAME = ["--container", "idle", *COUNT]


@pytest.mark.parametrize("flags, arguments, flag", [
    (without(LEAST, "--cap-add BPF"), COUNT, "--cap-add BPF"),
    (without(LEAST, "--security-opt seccomp=unconfined"), COUNT,
     "--security-opt seccomp=unconfined"),
    (without(LEAST, "--cap-add SYS_PTRACE"), BY_NAME, "--cap-add SYS_PTRACE"),
    (without(LEAST, "--pid=host"), BY_NAME, "--pid=host"),
    (without(LEAST, "--cgroupns=host"), BY_NAME, "--cgroupns=host"),
    (LEAST, ["-d", "10ms", "-e", "profile: count()"], "--cap-add SYS_ADMIN"),
    (LEAST, ["-d", "10ms", "-e", "tracepoint:sched:sched_switch: count()"],
     "-v /sys/kernel/tracing:/sys/kernel/tracing:ro"),
    ([*LEAST, "--security-opt", "mask=/sys/kernel/btf"], COUNT,
     "-v /sys/kernel/btf:/sys/kernel/btf:ro"),
    ([*without(LEAST, "--cap-add BPF"), "--user", "1000"], COUNT, "--user 0"),
    ([*without(LEAST, "--pid=host"), "--env", "KUBERNETES_SERVICE_HOST=cluster"], BY_NAME,
     "hostPID: true"),
], ids=["bpf", "seccomp", "ptrace", "pid", "cgroups", "admin", "tracefs", "btf", "user", "pod"])
def test_what_is_missing_is_named_by_its_flag(podman, idle, flags, arguments, flag):
    with useq(podman, flags, *arguments) as tracer:
        assert re.search(f"help: .*`[^`]*{re.escape(flag)}", tracer.finish(status=1).stderr)


def test_under_docker_the_guide_s_lines_run_as_written(podman):
    env = {"PATH": os.environ["USEQ_DOCKER_PATH"] + ":/usr/sbin:/usr/bin", "HOME": "/run"}
    least, whole = map(shlex.split, re.findall(r"^docker run .*", GUIDE, re.M))
    with Process(["dockerd", "--bridge=none", "--iptables=false", "--storage-driver=vfs"],
                 env=env) as daemon:
        daemon.wait_until(lambda: "API listen on" in daemon.stderr)
        spawn(["docker", "load", "-i", image()], env=env)
        spawn(["sh", "-c", f"tar -C {podman.root} -c . | docker import - tenant"], env=env)
        spawn(["docker", "run", "--detach", "--name", "shop", "tenant", "/app/tenant", 1, 3,
               "wait"], env=env)
        shop = int(spawn(["docker", "inspect", "-f", "{{.State.Pid}}", "shop"], env=env).stdout)
        # Podman has a container of the guide's name.
        with Process(["shop" if word == "web" else word for word in least], env=env) as tracer:
            tracer.wait_until(lambda: "Tracing " in tracer.stderr)
            release(shop)
            assert re.search(r"^ +lseek +3\b", tracer.finish().stdout, re.M)
        # Counters alone show this fault, since under emulation the time for tracing can run out.
        with strain("descriptors", 64) as culprit:
            culprit.wait_until(lambda: len(os.listdir(f"/proc/{culprit.pid}/fd")) == 64)
            answer = spawn(whole, env=env)
        assert re.search(rf"limit-reached.*strain \(PID {culprit.pid}\)",
                         " ".join(answer.stdout.partition("ruled out")[0].split()))
        assert not re.search("--cap-add|Could not trace|Only counters",
                             " ".join((answer.stdout + answer.stderr).split()))
        daemon.stop()
