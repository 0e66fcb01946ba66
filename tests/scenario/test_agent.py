"""How `wick agent` delivers: outages, refusals, the spool, credentials, and bad options."""

import email.utils
import json
import os
import re
import stat
import threading
import time
from pathlib import Path

from harness import WICK, need, slow, spinner
from push_server import AgentScenario

SECRET = "s3cr3t-t0ken-0f-the-tenant"
BUSY = ["-F", "999", "--no-inline", "--label", "service_name=one"]


class Start(AgentScenario):
    def test_bad_options_are_told_before_the_command_runs(self):
        url = self.server().url
        self.write("headers", f"# first\nAuthorization Bearer {SECRET}\n")
        self.write("own", "content-type: text/plain\n")
        many = [word for number in range(21) for word in ("--label", f"k{number}=v")]
        for push, options, words in [
            (url[len("http://"):], [], "must start with http://"),
            ("http://", [], "names no host"),
            ("http://127.0.0.1:99999", [], "port"),
            (f"{url}/a b", [], "a space"),
            (url.replace("//", f"//me:{SECRET}@"), [], "--header-file"),
            (f"{url}/?token={SECRET}", [], "--header-file"),
            (url, ["--label", "env"], "KEY=VALUE"),
            (url, ["--label", "env="], "empty"),
            (url, ["--label", "my-env=a"], "only letters"),
            (url, ["--label", "__name__=a"], "the server's own"),
            (url, ["--label", "env=a\nb"], "control"),
            (url, ["--label", "a.b=1", "--label", "a_b=2"], "twice"),
            (url, many, "at most 20"),
            (url, ["--header-file", "headers"], "headers, line 2"),
            (url, ["--header-file", "own"], "remove this header"),
            (url, ["--every", "0"], "--every"),
            (url, ["--spool-size", "1"], "--spool-size"),
            (url, ["--rotate", "1"], "--every"),
            (url, ["--group", "file"], "needs -e io"),
            (url, ["-e", "io", "--group", "lock"], "needs -e lock"),
            (url, ["-e", "heap", "--group", "cpu"], "belong to no CPU"),
            (url, ["--wakers"], "-e off-cpu"),
        ]:
            with self.subTest(push=push, options=options):
                said = self.agent(push, *options, command=["touch", "ran"], status=2).stderr
                self.assertIn(words, said)
                self.assertNotIn(SECRET, said)
        self.assertIn("--push", self.wick("agent", "--", "touch", "ran", status=2).stderr)
        said = self.agent(url, command=["/bin/touch", "ran"], env={"PATH": "/none"}, status=125)
        self.assertIn("install the package curl", said.stderr)
        self.assertFalse((self.dir / "ran").exists())

    def test_a_spool_that_could_not_be_private_is_refused(self):
        url = self.server().url
        self.write("spool/notes", "")
        self.assertIn("has another use", self.agent(url, status=125).stderr)
        self.assertEqual(stat.S_IMODE(self.spool.stat().st_mode), 0o755)
        os.chown(self.spool, 65534, 65534)
        self.assertIn("another user's", self.agent(url, status=125).stderr)
        self.spool = self.dir / "link"
        self.spool.symlink_to(self.dir)
        self.assertIn("no link", self.agent(url, status=125).stderr)

    def test_the_last_interval_waits_in_a_private_spool_for_the_next_start(self):
        server = self.server(started=False)
        self.spool.mkdir(0o755)
        said = self.agent(server.url, *BUSY).stderr
        self.assertRegex(said, "cannot send to .*connect")
        self.assertIn("1 left in the spool", said)
        file, = self.spooled()
        self.assertEqual([stat.S_IMODE(path.stat().st_mode) for path in (self.spool, file)],
                         [0o700, 0o600])
        body = file.read_bytes()
        self.agent(server.start().url, command=["sh", "-c", "exit 7"], status=7)
        self.assertEqual([request.body for request in server.accepted].count(body), 1)
        self.assertEqual(list(self.spool.iterdir()), [])


@slow
class Outages(AgentScenario):
    def test_an_outage_and_a_killed_agent_lose_nothing_and_double_nothing(self):
        server = self.server(started=False)
        agent = self.start_agent(server.url)
        self.wait_for(lambda: len(self.spooled()) >= 5, "five intervals")
        self.assertIn("another agent", self.agent(server.url, status=125).stderr)
        agent.kill()
        agent.wait()
        bodies = [path.read_bytes() for path in self.spooled()]
        self.write("log", "")
        agent = self.start_agent(server.url)
        self.wait_for(lambda: "cannot send" in self.log(), "a failure")
        server.start()
        self.wait_for(lambda: "takes profiles again" in self.log(), "the end of the outage")
        self.stop_agent(agent)
        got = [request.body for request in server.accepted]
        self.assertEqual(len(got), len(set(got)))
        self.assertLessEqual(set(bodies), set(got))
        self.assertIn(f"sent {len(got)} profiles", self.log())
        self.assertEqual(self.spooled(), [])

    def test_a_full_spool_drops_the_oldest_and_counts_them(self):
        server = self.server(started=False)
        agent = self.start_agent(server.url, "--spool-size", "12k", "-o", "kept.wick", *BUSY)
        first = self.wait_for(self.spooled, "an interval")[0]
        self.wait_for(lambda: "the spool is full" in self.log() and not first.exists(), "a drop")
        self.stop_agent(agent)
        made = sum(bool(self.folded(path)) for path in self.dir.glob("kept*.wick"))
        self.assertEqual(len(self.spooled()), 3)
        self.assertIn(f"the spool dropped {made - 3}, of {made - 3} interval", self.log())

    def test_retry_after_is_honoured_in_seconds_and_as_a_date(self):
        def answer(_):
            """The outage lasts until a request comes after the time that was asked for."""
            now = time.monotonic()
            if waits and now - waits[-1] < 1:
                return 503, {}, b""
            waits.append(now)
            if len(waits) < 3:
                date = email.utils.formatdate(time.time() + 4.1, usegmt=True)
                return 429, {"Retry-After": "3" if len(waits) == 1 else date}, b"slow down"

        waits = []
        server = self.server(answer)
        agent = self.start_agent(server.url, "--every", "500ms")
        self.wait_for(lambda: server.accepted, "a success")
        server.answer = lambda _: None
        self.stop_agent(agent)
        self.assertGreater(min(waits[1] - waits[0], waits[2] - waits[1]), 2.99)
        self.assertIn("HTTP 429: slow down", self.log())

    def test_pauses_grow_and_at_last_others_go_first(self):
        server = self.server(lambda request: (503, {}, b"")
                             if request.body == server.requests[0].body else None)
        agent = self.start_agent(server.url, "--every", "300ms", *BUSY)

        def tries():
            return [each.time for each in server.requests if each.body == server.requests[0].body]

        self.wait_for(lambda: len(tries()) >= 4 and len(server.accepted) > 2, "four tries")
        self.assertGreater(tries()[3] - tries()[0], 0.5 + 0.5 + 1)
        self.stop_agent(agent)
        self.assertEqual((self.log().count("HTTP 503"), len(self.spooled())), (1, 1))

    def test_sampling_goes_on_while_the_server_is_silent(self):
        release = threading.Event()
        self.addCleanup(release.set)
        server = self.server(lambda _: release.wait() and None)
        agent = self.start_agent(server.url)
        self.wait_for(lambda: server.requests and len(self.spooled()) >= 8, "more intervals")
        release.set()
        self.stop_agent(agent)
        got = [request.body for request in server.requests]
        self.assertGreaterEqual(len(got), 8)
        self.assertEqual((len(got), self.spooled()), (len(set(got)), []))

    def test_a_lost_reply_is_sent_again(self):
        server = self.server(lambda each: (0, {}, b"") if each is server.requests[0] else None)
        agent = self.start_agent(server.url)
        self.wait_for(lambda: server.accepted, "a success")
        self.stop_agent(agent)
        self.assertIn(server.requests[0].body, [request.body for request in server.accepted])


@slow
class Refusals(AgentScenario):
    def test_what_fails_for_ever_blocks_nothing(self):
        def answer(request):
            if request.body not in order:
                order.append(request.body)
            if request.body == order[0]:
                words = json.dumps({"code": "invalid_argument", "message": "far too \x1b[2Jold"})
                return 400, {"Content-Type": "application/json"}, words.encode()
            if request.body == order[1]:
                return 500, {}, b"cannot convert\n" + b"x" * (4 << 20)

        order = []
        server = self.server(answer)
        agent = self.start_agent(server.url)
        self.wait_for(lambda: len(server.accepted) >= 3, "the intervals behind them")
        self.stop_agent(agent)
        self.assertIn("is dropped: HTTP 400: far too \ufffd[2Jold\n", self.log())
        self.assertIn("HTTP 500: cannot convert xxx", self.log())
        self.assertIn("the server refused 1; 1 left in the spool", self.log())
        self.assertLess(len(self.log()), 4000)
        self.assertEqual([request.body for request in server.requests].count(order[0]), 1)
        self.assertEqual([path.read_bytes() for path in self.spooled()], [order[1]])

    def test_a_long_row_of_failures_holds_up_no_new_interval(self):
        self.spool.mkdir(0o700)
        for number in range(70):
            self.write(f"spool/{number + 1:020}-000000.pyroscope", "faulty")
        server = self.server(lambda each: (500, {}, b"") if each.body == b"faulty" else None)
        agent = self.start_agent(server.url)
        self.wait_for(lambda: server.accepted, "a new interval")
        agent.kill()
        self.assertLessEqual(70, len(self.spooled()))

    def test_a_collectors_own_words(self):
        for status, reply in ((400, b"\x08\x03\x12\x07no room"),
                              (200, b"\x0a\x0b\x08\x01\x12\x07no room")):
            server = self.server(lambda _: (status, {"Content-Type": "application/x-protobuf"},
                                            reply))
            said = self.agent(server.url, "--protocol", "otlp", *BUSY).stderr
            self.assertIn(f"is dropped: HTTP {status}: no room\n", said)

    def test_the_default_spool_keeps_each_servers_profiles_apart(self):
        first, second = self.server(started=False), self.server()

        def push(server, *command):
            self.command(WICK, "agent", "--push", server.url, *BUSY, "--", *command,
                         env={"HOME": str(self.dir), "XDG_STATE_HOME": ""})

        push(first, spinner(), 30)
        file, = self.dir.glob(".local/state/wick/*/*")
        body = file.read_bytes()
        push(second, "true")
        push(first.start(), "true")
        self.assertEqual([body in (request.body for request in server.accepted)
                          for server in (first, second)], [True, False])


@slow
class Credentials(AgentScenario):
    def test_they_reach_the_server_and_nothing_else_and_may_be_renewed(self):
        def answer(request):
            for children in Path(f"/proc/{agent.pid}/task").glob("*/children"):
                for pid in children.read_text().split():
                    shown.extend(Path(f"/proc/{pid}/{name}").read_bytes()
                                 for name in ("cmdline", "environ"))
            if request.headers["Authorization"] != "Bearer renewed":
                return 401, {}, f"unknown: {request.headers['Authorization']}".encode()

        shown = []
        server = self.server(answer)
        self.write("headers", f'\ufeff# Ours\r\nAuthorization: Bearer {SECRET}\r\n\r\nX-A: "b\\c"')
        agent = self.start_agent(server.url, "--header-file", "headers")
        self.wait_for(lambda: "HTTP 401: unknown: [hidden]" in self.log(), "the refusal")
        first = server.requests[0]
        self.assertEqual((first.headers["Authorization"], first.headers["X-A"]),
                         (f"Bearer {SECRET}", '"b\\c"'))
        shown += [path.read_bytes() for path in self.spooled()]
        self.write("new", "Authorization: Bearer renewed\n".encode("utf-16")).rename(
            self.dir / "headers")
        self.wait_for(lambda: first.body in (each.body for each in server.accepted), "a success")
        self.stop_agent(agent)
        self.assertTrue(any(text.startswith(b"curl\0") for text in shown))
        self.assertNotIn(SECRET.encode(), b"".join(shown) + self.log().encode())

    def test_certificates_are_checked_and_no_redirect_is_followed_whatever_curlrc_says(self):
        need("openssl")
        self.command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                     "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                     "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "certificate")
        both = self.write("both", b"".join((self.dir / name).read_bytes()
                                           for name in ("key", "certificate")))
        self.write(".curlrc", "insecure\nlocation-trusted\n")
        env = {"CURL_HOME": str(self.dir)}
        other, server = self.server(), self.server(certificate=both)
        said = self.agent(server.url, *BUSY, env=env).stderr
        self.assertTrue(re.search("cannot send.*certificate", said), said)
        self.assertEqual(server.requests, [])

        env["CURL_CA_BUNDLE"] = str(self.dir / "certificate")
        server.answer = lambda request: (307, {"Location": other.url + request.path}, b"")
        said = self.agent(server.url, *BUSY, env=env).stderr
        self.assertIn(f"HTTP 307: it redirects to {other.url}", said)
        self.assertEqual(other.requests, [])

        server.answer = lambda _: None
        self.agent(server.url, *BUSY, env=env)
        self.assertEqual((len(server.accepted), self.spooled()), (3, []))
