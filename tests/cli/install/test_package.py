"""The .deb, in a root that has only what it asks for; and, on demand, whole fresh starts."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import run, spawn
from harness.formats import Metrics
from harness.places import BUILD, CHECKOUT

PROGRAM = "disk: hist(latency)"
READS = 50


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    spawn(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder])
    [found] = folder.glob("useq_*.deb")
    return found


def with_their_own_needs(depends):
    """The installed packages that a Depends line names, and those that they name."""
    listing = spawn(["dpkg-query", "-W", "-f", "${Package} ${Pre-Depends}, ${Depends}\n"]).stdout
    needs = dict(line.split(" ", 1) for line in listing.splitlines())
    found, waiting = set(), [depends]
    while waiting:
        named = set(re.findall(r"(?:^|[,|]) *([\w.+-]+)", waiting.pop()))
        for name in named & needs.keys() - found:
            found.add(name)
            waiting.append(needs[name])
    return found


def expect_a_histogram(useq, disk):
    reads = f"dd if={disk.path} of=/dev/null bs=4k count={READS} iflag=direct"
    printed = spawn([*useq, "-e", PROGRAM, "-c", reads], cwd="/").stdout
    assert printed.startswith(PROGRAM) and int(re.search(r"count (\d+)", printed)[1]) >= READS


def inside(root):
    """Its mounts are in a namespace of its own, and go with it."""
    assert not [path for path in root.rglob("*") if re.search("llvm|clang", path.name, re.I)]
    return ["unshare", "--mount", "sh", "-ec",
            'for at in dev proc sys; do mount --rbind /$at "$0/$at"; done; exec chroot "$0" "$@"',
            root, "/usr/bin/useq"]


def test_the_package_needs_only_what_it_declares(package, loop_device, tmp_path):
    root = tmp_path / "root"
    for folder in "dev", "proc", "sys":
        (root / folder).mkdir(parents=True)
    needed = with_their_own_needs(spawn(["dpkg-deb", "--field", package, "Depends"]).stdout)
    assert {"libbpf1", "libdw1"} < needed
    for path in map(Path, spawn(["dpkg", "--listfiles", *needed]).stdout.splitlines()):
        if ".so" in path.name and "gconv" not in path.parts and path.is_file():
            (root / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path.relative_to("/"), follow_symlinks=False)
    spawn(["dpkg-deb", "--extract", package, root])
    shutil.copy(shutil.which("dd"), root / "usr/bin")
    for part in "man/man1/useq.1.gz", "zsh/vendor-completions/_useq", "doc/useq/examples/runbooks":
        assert (root / "usr/share" / part).exists()
    expect_a_histogram(inside(root), loop_device)


def test_the_example_service_s_command_feeds_prometheus(tmp_path):
    unit = (CHECKOUT / "examples/prometheus/useq-metrics.service").read_text()
    command = re.search(r"^ExecStart=/usr/bin/useq (.*)", unit, re.M)[1]
    command = command.replace("/usr/share/useq", str(CHECKOUT))
    command = command.replace("/var/lib/prometheus/node-exporter", str(tmp_path))
    run("-d", "1s", *shlex.split(command))
    found = Metrics((tmp_path / "fleet.prom").read_text())
    assert found.value("useq_cpu_latency_seconds_count", run="fleet") > 0
    assert 0 < found.value("useq_use_utilization_ratio", resource="memory") < 1


def test_the_package_has_the_recorder_s_unit_and_does_not_enable_it(package, tmp_path):
    spawn(["dpkg-deb", "--raw-extract", package, tmp_path / "root"])
    [unit] = (tmp_path / "root").rglob("useq-watch.service")
    assert unit.parent == tmp_path / "root/usr/lib/systemd/system"
    assert not (tmp_path / "root/DEBIAN/postinst").exists()
    command = re.search(r"^ExecStart=/usr/bin/useq (.*)", unit.read_text(), re.M)[1]
    command = command.replace("/var/lib", str(tmp_path))
    run(*shlex.split(command.replace("$USEQ_WATCH_ARGS", "--without profile,why -d 100ms")))
    assert "Timeline" in run("report", tmp_path / "useq-watch").stdout


if os.environ.get("USEQ_FRESH_START"):
    def test_apt_installs_the_package_in_a_minimal_debian(package, loop_device, tmp_path):
        sources = [path for path in Path("/etc/apt").glob("sources.list*/*") if path.is_file()]
        sources += [path for path in [Path("/etc/apt/sources.list")] if path.exists()]
        subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", f"--include={package}",
                        "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount",
                        "bookworm", tmp_path / "root", *sources], check=True)
        expect_a_histogram(inside(tmp_path / "root"), loop_device)

    def test_a_clone_builds_installs_and_can_then_be_deleted(loop_device, tmp_path):
        clone = tmp_path / "clone"
        spawn(["git", "clone", "--quiet", CHECKOUT.as_uri(), clone])
        subprocess.run(["scripts/run", "-V"], cwd=clone, check=True,
                       env={**os.environ, "USEQ_BUILD": str(clone / "build")})
        spawn(["cmake", "--install", clone / "build", "--prefix", tmp_path / "prefix"])
        shutil.rmtree(clone)
        expect_a_histogram([tmp_path / "prefix/bin/useq"], loop_device)
