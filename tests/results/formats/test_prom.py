"""-f prom, as promtool, node_exporter and Prometheus read it."""

import contextlib
import http.client
import json
import math
import os
import random
import urllib.parse

import pytest

from harness import USEQ, Process, run, workload
from harness.formats import SAMPLES, Metrics, in_turn


def metrics(program, *flags, **options):
    return Metrics(run("-f", "prom", "-e", SAMPLES + program, *flags, **options).stdout)


def test_every_measure_has_its_name_type_and_unit():
    found = metrics("""
        sample: count(), count(value > 1500), rate(), rate(bytes), sum(latency), avg(latency),
          min(latency), max(bytes), stats(value), p50(latency), p99(latency), hist(bytes),
          lhist(value, 0, 20, 10), count(group == 1) as ones, sum(latency) / count() as mean,
          sum(bytes) / sum(latency) as speed""", command=workload("seek", "1:1000", "2:3000"))
    expected = {
        "events_total": ("counter", 2), "value_gt_1500_events_total": ("counter", 1),
        "bytes_total": ("counter", 4000), "latency_seconds_total": ("counter", 4e-6),
        "ones_total": ("counter", 1), "latency_avg_seconds": ("summary", 4e-6),
        "value_avg": ("summary", 4000), "latency_seconds": ("histogram", 4e-6),
        "bytes": ("histogram", 4000), "value_linear": ("histogram", 4000),
        "latency_min_seconds": ("gauge", 1e-6), "max_bytes": ("gauge", 3000),
        "value_min": ("gauge", 1000), "value_max": ("gauge", 3000),
        "mean_seconds": ("gauge", 2e-6), "speed_bytes_per_second": ("gauge", 1e9)}
    assert {
        name.removeprefix("useq_sample_"):
        (kind, found.value(name + "_sum" * (kind in ("summary", "histogram"))))
        for name, kind in found.types.items() if name.startswith("useq_sample_")} == expected
    assert found.value("useq_run_info", kernel=os.uname().release) == 1


def test_le_is_true_of_its_bucket_and_the_same_whatever_the_values(tmp_path):
    program = "sample: p99(latency), hist(bytes), lhist(value, 0, 25, 10) every 50ms"
    values = [0, 1, 9, 10, 24, 25, 63, 64, 999, 1000, 1023, 1024, 1999, 2000, 999_999, 10**6,
              10**9 - 1, 10**9, 2**40, 2**62]
    found = metrics(program, *in_turn(tmp_path, values[::2], values[1::2]))
    idle = metrics(program, command=["true"])
    for name, scale in ("latency_seconds", 1e9), ("bytes", 1), ("value_linear", 1):
        buckets = found.by("le", f"useq_sample_{name}_bucket")
        assert buckets == {le: sum(value / scale <= float(le) for value in values)
                           for le in buckets}
        assert idle.by("le", f"useq_sample_{name}_bucket") == dict.fromkeys(buckets, 0)
        assert found.value(f"useq_sample_{name}_count") == buckets["+Inf"] == len(values)
    assert list(buckets) == ["-1", "9", "19", "24", "+Inf"]


def test_top_chooses_the_series_and_leaves_their_counts_whole(tmp_path):
    found = metrics("sample: count() by group top 1 every 50ms",
                    *in_turn(tmp_path, ["1:0"] * 60 + ["2:0"], ["1:0"] + ["2:0"] * 50))
    assert found.by("group", "useq_sample_events_total") == {"1": 61, "2": 51}


def test_a_sum_that_falls_is_no_counter(tmp_path):
    found = metrics("sample: sum(value) every 50ms", *in_turn(tmp_path, [5], [-8]))
    assert found.types["useq_sample_value_net"] == "gauge"
    assert found.value("useq_sample_value_net") == -3
    assert "useq_sample_value_total" not in found.types


def test_names_and_labels_never_collide():
    found = metrics("""
        sample: count(comm == "x.y"), count(comm == "x y"), max(value) as x_count, hist(value) as x
          by group as le, group + 1 as instance, value as a_b, value + 1 as A_B
        sample: max(value) as x, count() where value > 0
        sample: count() where value > 9
        sample: count() where value > 9""", command=workload("seek", "1:5"))
    [labels] = [labels for name, labels, _ in found.samples if name == "useq_sample_x_count_value"]
    del labels["query"]
    assert labels == {"key_le": "1", "key_instance": "2", "a_b": "5", "a_b_4": "6"}
    assert found.types["useq_sample_x"] == "histogram" and found.value("useq_sample_x_2") == 5
    assert {"useq_sample_comm_eq_x_y_events_total",
            "useq_sample_comm_eq_x_y_events_2_total"} < found.types.keys()
    assert sorted(found.by("query", "useq_sample_events_total").values()) == [0, 1]


def test_maps_add_up_whether_or_not_they_are_cleared(tmp_path):
    found = metrics("""
        sample: count() every 50ms
        sample { @cleared[group] = count(); @kept = sum(value); @sizes = hist(value); }
        sample { @last = value; }
        interval:ms:40 { print(@cleared, 1); clear(@cleared); print(@kept); print(@sizes); }""",
                    *in_turn(tmp_path, ["1:1", "1:2", "2:3"], ["1:4", "2:5", "2:6", "2:7"]))
    assert found.by("key1", "useq_map_cleared_total") == {"1": 3, "2": 4}
    assert found.value("useq_map_kept_total") == 28 and found.value("useq_map_last") == 7
    assert found.value("useq_map_sizes_bucket", le="3") == 3
    assert math.isnan(found.value("useq_map_sizes_sum")), "a map's histogram keeps no sum"


def test_the_file_is_replaced_whole_at_each_window(tmp_path):
    path = tmp_path / "flood.prom"
    path.write_text("")
    path.chmod(0o640)
    counts = []

    def look():
        assert [name for name in os.listdir(tmp_path) if name.endswith(".prom")] == [path.name]
        if "useq_sample" in (text := path.read_text()):
            found = Metrics(text, is_linted=False)
            assert "useq_lost_total" in found.types, "it is the last to be written"
            counts.append(found.value("useq_sample_events_total", run="flood"))
        return len(set(counts)) > 10

    with Process([USEQ, "-o", path, "-e", SAMPLES + "sample: count(), hist(value) every 10ms", "-c",
                  f"sh -c 'while :; do {workload('seek')[0]} 1 2; sleep 0.01; done'"]) as tracer:
        tracer.wait_until(look)
        with path.open() as held:
            first = held.read()
            tracer.wait_until(lambda: path.read_text() != first)
            held.seek(0)
            assert held.read() == first
        tracer.stop()
    assert counts == sorted(counts)
    assert os.listdir(tmp_path) == [path.name] and path.stat().st_mode & 0o777 == 0o640


def test_losses_show_while_the_run_goes_on(tmp_path):
    path = tmp_path / "x.prom"
    seek = " ".join(workload("seek", *range(300)))

    def accounted_for():
        found = Metrics(path.read_text() if path.exists() else "", is_linted=False)
        lost = found.by("kind", "useq_lost_total").get("keys")
        return lost and lost + len(found.by("value", "useq_sample_events_total")) == 300

    with Process([USEQ, "-o", path, "-c", f"sh -c '{seek}; sleep 600'", "-e", SAMPLES + """
            config = { max_map_keys = 2 }
            sample: count() by value every 100ms"""], umask=0o022) as tracer:
        tracer.wait_until(accounted_for)
        tracer.stop()
    assert path.stat().st_mode & 0o777 == 0o644


def test_idle_keys_are_forgotten_and_busy_ones_kept(tmp_path):
    path = tmp_path / "x.prom"
    with Process([USEQ, "-o", path, "-c", f"xargs -L1 {workload('seek')[0]}",
                  "-e", SAMPLES + "sample: count() by value every 100ms"]) as tracer:
        for batch in range(1, 7):
            values = [0, *range(batch * 10_000, batch * 10_000 + 3000)]
            tracer.popen.stdin.write(" ".join(map(str, values)).encode() + b"\n")
            tracer.popen.stdin.flush()
            tracer.wait_until(lambda: path.exists() and f'"{values[-1]}"' in path.read_text())
        tracer.finish()
    found = Metrics(path.read_text(), is_linted=False)
    kept = found.by("value", "useq_sample_events_total")
    assert len(kept) <= 10_000 and kept["62999"] == 1 and "10000" not in kept
    assert kept["0"] == 6
    assert len(kept) + found.value("useq_query_forgotten_keys_total") == 18_001


def test_a_link_is_followed_and_a_bad_folder_is_refused_at_once(tmp_path):
    (tmp_path / "real").touch()
    (tmp_path / "link.prom").symlink_to("real")
    run("-o", tmp_path / "link.prom", "-e", "begin { @n = 4; }")
    assert Metrics((tmp_path / "real").read_text()).value("useq_map_n") == 4
    refusal = run("-o", tmp_path / "none" / "x.prom", "-e", "interval:s:1 { @n = 4; }", status=1)
    assert "cannot write to" in refusal.stderr and "No such file" in refusal.stderr


def ask_prometheus(expression):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 9090)) as connection:
        try:
            connection.request("GET", "/api/v1/query?query=" + urllib.parse.quote(expression))
        except ConnectionRefusedError:
            return []
        reply = connection.getresponse()
        answers = json.load(reply)["data"]["result"] if reply.status == 200 else []
    return [float(answer["value"][1]) for answer in answers]


@pytest.mark.usefixtures("network")
def test_prometheus_finds_the_quantile_across_two_hosts(tmp_path):
    choose = random.Random(8)
    hosts = {9101: [int(choose.lognormvariate(11, 1)) for _ in range(3000)],
             9102: [int(choose.lognormvariate(15, 1.5)) for _ in range(1000)]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "node", "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in hosts]}]}]}))
    with contextlib.ExitStack() as servers:
        prometheus = servers.enter_context(Process([
            "prometheus", f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:9090"]))
        for port, values in hosts.items():
            folder = tmp_path / str(port)
            folder.mkdir()
            run("-o", folder / "app.prom",
                "-e", SAMPLES + "sample: p99(latency) by group every 50ms",
                *in_turn(tmp_path, values[:500], [f"1:{value}" for value in values[500:]]))
            run("-o", folder / "other.prom", "-e", SAMPLES + "sample: hist(latency)",
                command=workload("seek", 1))
            servers.enter_context(Process([
                "prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}",
                "--collector.disable-defaults", "--collector.textfile",
                f"--collector.textfile.directory={folder}"]))
        prometheus.wait_until(lambda: ask_prometheus("count(useq_run_info)") == [4])
        assert ask_prometheus("node_textfile_scrape_error") == [0, 0]
        assert ask_prometheus("sum(promhttp_metric_handler_errors_total)") == [0]

        pooled = sorted(value for values in hosts.values() for value in values)
        assert ask_prometheus('sum(useq_sample_latency_seconds_sum{run="app"})') == [
            pytest.approx(sum(pooled) / 1e9)]
        edges = [unit * 2**power for unit in (10**3, 10**6, 10**9) for power in range(10)]
        for quantile in 0.5, 0.8, 0.9, 0.99, 0.999:
            true = pooled[math.ceil(quantile * len(pooled)) - 1]
            [estimate] = ask_prometheus(
                f"histogram_quantile({quantile}, "
                'sum by (le) (useq_sample_latency_seconds_bucket{run="app"}))')
            low = max(edge for edge in edges if edge <= true) - 1
            high = min(edge for edge in edges if edge > true) - 1
            assert low < round(estimate * 1e9) <= high
