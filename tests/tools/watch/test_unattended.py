"""The whole machine is recorded, which only a guest allows."""

import shutil
import time

import pytest
from harness import Process, run
from harness.inputs.recordings import look, rows_of, second_of, stored, watching
from harness.setups import containers
from why import faults

pytestmark = pytest.mark.guest("6.1", slow=True)

FIVE = {"cpu-saturation": faults.cpu_hogs, "disk-saturation": faults.noisy_neighbour,
        "cpu-throttling": faults.quota, "oom-kill": faults.one_kill,
        "limit-reached": faults.descriptor_leak}


def is_calm(recorder):
    return recorder.stderr.count(" incident: ") == recorder.stderr.count(" over after ")


def test_five_faults_come_and_go_and_the_folder_alone_explains_each(tmp_path):
    planted = []
    with watching(tmp_path / "live", without="") as recorder:
        for cause, make in FIVE.items():
            recorder.wait_until(lambda: is_calm(recorder))
            start, said = time.time(), len(recorder.stderr)
            with faults.Stage() as stage:
                fault = make(stage)
                culprits = fault.culprit.pids
                fault.trigger()
                # The messages only say when the fault can go. Nothing is asked of the recorder.
                awaited = " incident: " if cause == "oom-kill" else f" {cause}: "
                recorder.wait_until(lambda: awaited in recorder.stderr[said:])
                if cause == "oom-kill":
                    recorder.wait_until(lambda: '"oom-kill"' in str(
                        stored(tmp_path / "live", "incident")).replace("'", '"'))
            planted.append((cause, start, time.time(), culprits))
        recorder.wait_until(lambda: is_calm(recorder))
        recorder.stop()
    folder = shutil.copytree(tmp_path / "live", tmp_path / "copy")
    print(run("report", folder).stdout)

    incidents = run("report", folder, "-f", "json").sheet("watch-incidents")["rows"]
    for cause, start, end, culprits in planted:
        [incident] = [row for row in incidents if row["cause"] == cause and row["pid"] in culprits]
        began = second_of(incident["start"])
        assert start - 2 <= began <= end and began + incident["length"] / 1e9 <= end + 15
        first = look("why", folder, began).of_type("finding")[0]
        assert first["cause"] == cause and first["pid"] in culprits
    cause, start, end, culprits = planted[0]
    during = look("report", folder, start, "--for", f"{end - start:.0f}s")
    assert rows_of(during, "processes")[0]["comm"] in ("stress-ng-cpu", "stress-ng", "sh")
    [profile] = [each for each in during.results if each.get("by_stack")]
    assert any(row["key"]["comm"].startswith("stress-ng") for row in profile["rows"])


def test_containers_and_units_have_their_processes_short_lived_ones_too(tmp_path):
    start = time.time()
    with containers.empty_machine(), watching(tmp_path) as recorder:
        web = containers.docker_group("web", 1)
        unit = containers.make_group("system.slice/cron.service")
        with Process(containers.inside(web, faults.BUSY_LOOP)):
            with Process(containers.inside(unit, ["sh", "-c", "/bin/true; /bin/true; :"])) as job:
                job.finish()
            recorder.wait_until(lambda: str(stored(tmp_path)).count("'container': 'web'") > 6)
            recorder.stop()
    output = look("report", tmp_path, start, "--for", "9m")
    groups = {row["container"] or row["unit"]: row for row in rows_of(output, "containers")}
    [loop] = [row for row in rows_of(output, "processes") if row["container"] == "web"]
    assert groups["web"]["time"] == loop["time"] > 0
    assert groups["cron.service"]["exits"] == 3
