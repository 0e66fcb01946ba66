"""What `wick agent` sends, as the protocols' own code and a real collector read it."""

import gzip
import socket
import subprocess
import sys
import time

from harness import compile_program, need, optimised_only, slow, spinner, wait_until, weight_of
from push_server import PROFILE_TYPES, AgentScenario, decoded, free_port, total_stacks

COLLECTOR = """
receivers:
  otlp: {{protocols: {{http: {{endpoint: "127.0.0.1:{port}"}}}}}}
exporters:
  otlp_http: {{endpoint: "{url}", encoding: json, sending_queue: {{enabled: false}}}}
service:
  pipelines:
    profiles: {{receivers: [otlp], exporters: [otlp_http]}}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@slow
class Protocols(AgentScenario):
    def setUp(self):
        super().setUp()
        need("decode-push")

    def push(self, *options, command, server=None, url=None):
        for path in self.dir.glob("kept*"):
            path.unlink()
        server = server or self.server()
        self.agent(url or server.url, "-o", "kept.wick", *options, command=command)
        self.assertEqual(self.spooled(), [])
        return [decoded(request) for request in server.accepted]

    def check_known_shares(self, *options, **where):
        started = time.time_ns()
        profiles = self.push("-F", "999", "--every", "200ms", "--label", "env=tést", *options,
                             command=[compile_program("known_shares.c", "-g"), 500], **where)
        stacks = total_stacks(profiles)
        self.assertEqual(stacks, self.kept())
        self.assertAlmostEqual(weight_of(stacks, lambda stack: "render" in stack) / 175e6, 1,
                               delta=0.5)
        self.assertTrue(any(stack.count("recurse") == 500 for stack in stacks))
        intervals = sorted({(profile.date, profile.duration) for profile in profiles})
        self.assertGreater(len(intervals), 1)
        self.assertTrue(started < intervals[0][0] < sum(intervals[-1]) < time.time_ns())
        for before, after in zip(intervals, intervals[1:]):
            self.assertGreater(after[0], sum(before) - 50e6)
        return max(profiles, key=lambda profile: weight_of(profile.stacks))

    def test_pyroscopes_protocol_carries_the_same_stacks(self):
        profile = self.check_known_shares("--inline")
        self.assertEqual(profile.type, "cpu:nanoseconds:cpu:nanoseconds")
        self.assertTrue(profile.labels.pop("service_name"))
        self.assertEqual(profile.labels, {"__name__": "process_cpu", "__delta__": "false",
                                          "host": socket.gethostname(), "env": "tést"})

    def test_a_real_collector_passes_on_the_same_stacks(self):
        need("otel-collector")
        server, port = self.server(), free_port()
        self.write("collector.yaml", COLLECTOR.format(port=port, url=server.url))
        collector = self.spawn("otel-collector", "--config", "collector.yaml",
                               "--feature-gates", "service.profilesSupport", stderr=subprocess.PIPE)
        wait_until(lambda: is_listening(port) or collector.poll() is not None, "the collector")
        self.assertIsNone(collector.poll(), collector.poll() and collector.stderr.read())
        profile = self.check_known_shares("--protocol", "otlp", "--label", "service_name=shares",
                                          "--label", "host=here", server=server,
                                          url=f"http://127.0.0.1:{port}/")
        self.assertEqual(profile.type, "samples:count:cpu:nanoseconds")
        self.assertEqual(profile.labels,
                         {"service.name": "shares", "host.name": "here", "env": "tést"})

    def test_the_default_rate_is_low(self):
        profiles = self.push(command=[spinner(), 1000])
        self.assertEqual({round(1e9 / profile.period) for profile in profiles}, {19})

    def test_each_event_has_the_type_that_servers_expect(self):
        events = [word for name in PROFILE_TYPES if "-count" not in name for word in ("-e", name)]
        script = f"{compile_program('known_allocations.cc')}; sleep 0.05"
        for protocol in ("pyroscope", "otlp"):
            profiles = self.push("--protocol", protocol, "-F", "999", "--no-inline", "--label",
                                 "service_name=all", *events, command=["sh", "-c", script])
            for event, full in PROFILE_TYPES.items():
                name, kind = full.split(":", 1)
                with self.subTest(protocol=protocol, event=event):
                    stacks = total_stacks(each for each in profiles if each.type == kind
                                          and each.labels.get("__name__", name) == name)
                    self.assertTrue(stacks)
                    self.assertEqual(stacks, self.kept("--no-inline", "--event", event))

    def test_files_are_root_frames_and_no_series(self):
        script = "for i in $(seq 200); do echo data >file$i; done"
        profiles = self.push("-e", "io", "--group", "file", command=["sh", "-c", script])
        written = [profile for profile in profiles if profile.labels["__name__"] == "io"]
        self.assertLessEqual(len({tuple(profile.labels.items()) for profile in written}), 2)
        self.assertEqual(len({stack[0] for stack in total_stacks(written)
                              if stack[0].startswith(str(self.dir))}), 200)

    def test_no_files_name_is_sent_unless_it_is_asked_for(self):
        self.write("customers-list", "data")
        server = self.server()
        self.push("--protocol", "otlp", "-e", "io", command=["cat", "customers-list"],
                  server=server)
        sent = b"".join(gzip.decompress(request.body) for request in server.accepted)
        self.assertTrue(any(stack[0].endswith("/customers-list")
                            for stack in self.kept("--group", "file")))
        self.assertIn(b"io_time", sent)
        self.assertNotIn(b"customers-list", sent)

    def test_locks_are_no_series_either(self):
        profile, = self.push("-e", "lock", "--group", "lock", "--label", "service_name=locks",
                             command=[compile_program("known_locks.c"), "two", 5])
        self.assertEqual((profile.labels["__name__"], profile.type),
                         ("mutex", "delay:nanoseconds:contentions:count"))
        self.assertEqual(profile.stacks, self.kept("--group", "lock"))

    def test_a_scripts_frames_arrive(self):
        script = self.write("busy.py", "import time\ndef work():\n"
                            "    while time.process_time() < 0.4: sum(range(999))\nwork()")
        stacks = total_stacks(self.push("-F", "499", command=[sys.executable, script]))
        self.assertTrue(any("work (busy.py)" in stack for stack in stacks))
        self.assertEqual(stacks, self.kept())

    @optimised_only
    def test_a_large_interval_is_split_and_keeps_its_total(self):
        for protocol in ("pyroscope", "otlp"):
            profiles = self.push("--protocol", protocol, "-F", "9999", "--every", "5m", "--label",
                                 "service_name=deep", "--no-inline",
                                 command=[compile_program("ever_new_stacks.c"), 130])
            self.assertGreater(len(profiles), 1)
            self.assertLess(max(profile.size for profile in profiles), 1e6)
            self.assertEqual(len({profile.date // 10**6 for profile in profiles}), len(profiles))
            self.assertEqual(total_stacks(profiles), self.kept("--no-inline"))
