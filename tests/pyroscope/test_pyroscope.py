"""Pushes to a real Pyroscope, by each protocol, and queries it. Run it with `./dev test-pyroscope`.

Every port of the server is on loopback, and it reports nothing to anyone.
"""

import json
import shutil
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from harness import compile_program, need, wait_until, weight_of
from push_server import PROFILE_TYPES, AgentScenario, free_port, pprof_stacks

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PROTOCOLS = ("pyroscope", "otlp")


def server_words(port):
    grpc, raft = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    on_loopback = ["server.http-listen-address", "server.grpc-listen-address",
                   "admin-server.http-listen-address", "memberlist.bind-addr",
                   "memberlist.advertise-addr", "segment-writer.lifecycler.addr",
                   "ingester.lifecycler.addr", "query-frontend.instance-addr",
                   *(f"{ring}.instance-addr" for ring in (
                       "distributor.ring", "overrides-exporter.ring", "query-scheduler.ring",
                       "compactor.ring", "store-gateway.sharding-ring"))]
    gossip = free_port()
    flags = {"usage-stats.enabled": "false", "self-profiling.disable-push": "true",
             "tracing.enabled": "false", "architecture.storage": "v2", "log.level": "warn",
             "server.http-listen-port": port, "server.grpc-listen-port": grpc.split(":")[1],
             "admin-server.http-listen-port": free_port(), "memberlist.bind-port": gossip,
             "memberlist.advertise-port": gossip, "metastore.address": grpc,
             "query-backend.address": grpc, "metastore.raft.bind-address": raft,
             "metastore.raft.advertise-address": raft, "metastore.raft.server-id": raft,
             "metastore.min-ready-duration": "0s", "segment-writer.min-ready-duration": "0s",
             **{name: "127.0.0.1" for name in on_loopback}}
    return ["pyroscope", *(f"-{name}={value}" for name, value in flags.items())]


class Pyroscope(AgentScenario):
    @classmethod
    def setUpClass(cls):
        need("pyroscope")
        cls.home = Path(tempfile.mkdtemp(prefix="wick-pyroscope-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        port = free_port()
        cls.url, cls.words = f"http://127.0.0.1:{port}", server_words(port)
        cls.addClassCleanup(cls.stop_server)
        cls.start_server()

    @classmethod
    def start_server(cls):
        def is_ready():
            assert cls.process.poll() is None, (cls.home / "log").read_text()
            try:
                return urllib.request.urlopen(f"{cls.url}/ready").read()
            except (urllib.error.URLError, ConnectionError):
                time.sleep(0.2)

        with open(cls.home / "log", "w") as log:
            cls.process = subprocess.Popen(cls.words, cwd=cls.home, stdout=log, stderr=log)
        wait_until(is_ready, (cls.home / "log").read_text, 180)

    @classmethod
    def stop_server(cls):
        cls.process.kill()
        cls.process.wait()

    def ask(self, method, start=None, end=None, **fields):
        now = int(time.time() * 1000)
        body = json.dumps({"start": start or now - 3600_000, "end": end or now + 60_000, **fields})
        request = urllib.request.Request(f"{self.url}/querier.v1.QuerierService/{method}",
                                         body.encode(), {"Content-Type": "application/json"})
        return json.load(urllib.request.urlopen(request))

    def stacks(self, run, kind=CPU, **when):
        return pprof_stacks(self.ask("SelectMergeProfile", profileTypeID=kind,
                                     labelSelector=f'{{run="{run}"}}', **when))

    def push(self, run, protocol, *options, command):
        for path in self.dir.glob("kept*"):
            path.unlink()
        return self.agent(self.url, "--protocol", protocol, "--label", f"run={run}", "-o",
                          "kept.wick", *options, command=command).stderr

    def test_known_times_come_back_with_the_same_stacks(self):
        labels = [word for number in range(19) for word in ("--label", f"key{number}=value")]
        for protocol in PROTOCOLS:
            with self.subTest(protocol):
                said = self.push(f"known-{protocol}", protocol, "-F", "999", "--every", "500ms",
                                 *labels, command=[compile_program("known_shares.c", "-g"), 1500])
                stacks = self.stacks(f"known-{protocol}")
                self.assertEqual(stacks, self.kept(), said)
                for name, share in {"lex": 0.25, "render": 0.35, "recurse": 0.30}.items():
                    self.assertAlmostEqual(weight_of(stacks, lambda stack: name in stack) / 1.5e9,
                                           share, delta=0.06)

    def test_each_event_comes_back_under_its_type(self):
        events = [word for name in PROFILE_TYPES if "-count" not in name for word in ("-e", name)]
        script = f"{compile_program('known_allocations.cc')}; sleep 0.05"
        for protocol in PROTOCOLS:
            said = self.push(f"events-{protocol}", protocol, "-F", "999", *events,
                             command=["sh", "-c", script])
            for event, kind in PROFILE_TYPES.items():
                # OTLP has no name for a type, so Pyroscope takes the period's.
                if protocol == "otlp":
                    kind = kind.replace("memory:", "space:")
                with self.subTest(protocol=protocol, event=event):
                    stacks = self.stacks(f"events-{protocol}", kind)
                    self.assertTrue(stacks, said)
                    self.assertEqual(stacks, self.kept("--event", event))

    def test_an_interval_past_the_servers_limits_keeps_its_total(self):
        for protocol in PROTOCOLS:
            with self.subTest(protocol):
                run = f"large-{protocol}"
                self.push(run, protocol, "-F", "9999", "--every", "5m", "--no-inline",
                          command=[compile_program("ever_new_stacks.c"), 700])
                while self.spooled():
                    self.agent(self.url, command=["sleep", "2"])
                report = self.wick("report", "--json", "--by", "module", "--weight", "value",
                                   *self.dir.glob("kept*.wick")).stdout
                series, = self.ask("SelectSeries", profileTypeID=CPU, step=3600,
                                   labelSelector=f'{{run="{run}"}}')["series"]
                self.assertEqual(sum(point["value"] for point in series["points"]),
                                 json.loads(report)["total"])

    def test_intervals_of_an_outage_arrive_with_their_own_time(self):
        self.stop_server()
        started = int(time.time() * 1000)
        said = self.push("outage", "pyroscope", "-F", "999", "--every", "200ms",
                         command=[compile_program("known_shares.c"), 600])
        ended = int(time.time() * 1000)
        self.assertIn("left in the spool", said)
        self.start_server()
        while self.spooled():
            self.agent(self.url, command=["sleep", "1"])
        self.assertEqual(self.stacks("outage", start=started, end=ended), self.kept())
