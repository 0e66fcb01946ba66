"""Help, usage errors, view options, reports and safe output, on a small timed profile."""

import json
import os
import re
import stat
import subprocess

from harness import WICK, Scenario, need_root, weight_of


def sample(task, ids, cpu, time, period, *frames, event="cpu-clock"):
    lines = [f"{task} {ids} [{cpu:03}] {time:.6f}: {period} {event}: "]
    for frame in reversed(frames):
        kernel = frame.startswith("sys_")
        address, module = (("ffffffff81000010", "[kernel.kallsyms]") if kernel
                           else ("4010", "/bin/app"))
        lines.append(f"\t{address} {frame}+0x10 ({module})")
    return "\n".join(lines) + "\n\n"


PROFILE = "".join([
    sample("web server", "10/10", 0, 100.0, 1000, "main", "parse", "lex"),
    sample("web server", "10/10", 1, 101.0, 2000, "main", "parse", "sys_read"),
    sample("worker", "10/11", 1, 102.0, 4000, "run", "hash"),
    sample("db", "20/20", 0, 103.0, 8000, "main", "hash"),
    sample("db", "20/20", 0, 103.5, 3, "main", "grow", event="page-faults"),
])


class WithProfile(Scenario):
    def setUp(self):
        super().setUp()
        self.write("in", PROFILE)


class Usage(Scenario):
    def test_every_command_has_help_with_examples(self):
        listing = self.wick("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        commands = re.findall(r"^  (\w+(?: [a-z]+)?)(?:  |$)", listing, re.M)
        for command in ("view", "top", "record", "report", "export", "info", "diff", "doctor",
                        "bench compare", "collapse", "flamegraph", "difffolded", "profile"):
            self.assertIn(command, commands)
        for command in commands:
            text = self.wick(*command.split(), "--help").stdout
            self.assertIn(f"Usage: wick {command} ", text)
            self.assertIn("Examples:", text)
            self.assertEqual(text, self.wick("help", *command.split()).stdout)

    def test_version(self):
        self.assertRegex(self.wick("--version").stdout, r"^wick \d+\.\d+\.\d+\n$")

    def test_wrong_usage_is_status_2_with_a_remedy(self):
        for arguments, message in [
            ("report --revers in", "did you mean --reverse?"),
            ("reprot", "did you mean `wick report`?"),
            ("export in --group nope", "use one of all|comm|process"),
            ("export in --from soon", "--from: 'soon' is not a time"),
            ("export in --from 2 --to 1", "--to must be later"),
            ("export in --focus (", "focus pattern: '(' is not a regular expression"),
            ("export in -o out.xyz", "name a format with -f"),
            ("export in -o", "--output needs a value"),
            ("record", "nothing to record"),
            ("record -U -K true", "exclude each other"),
            ("record -F 0 true", "--frequency: '0' is not a whole number from 1"),
            ("record -p x", "--pid: 'x' is not an id"),
            ("bench", "bench compare"),
        ]:
            with self.subTest(arguments):
                done = self.wick(*arguments.split(), status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual((done.stdout, os.listdir(self.dir)), ("", []))

    def test_what_is_no_profile_is_named(self):
        for content, message in [(b"", "is empty"), (b"\n\n", "blank lines"),
                                 (b"Dear reader,\n", 'starts "Dear reader,"'),
                                 (WICK.read_bytes()[:4096], "wick -- PROGRAM"),
                                 (b"\x89WICK\r\n\x1a\x01", "header is cut short")]:
            with self.subTest(message):
                self.assertIn(message, self.wick(self.write("in", content), status=1).stderr)
        self.assertIn("wick -- make", self.wick("make", status=1).stderr)


class ViewOptions(WithProfile):
    def test_each_option(self):
        for options, expected in [
            ("", "db;main;hash 8000|web_server;main;parse;lex 1000|"
                 "web_server;main;parse;sys_read 2000|worker;run;hash 4000"),
            ("--event page-faults", "db;main;grow 3"),
            ("--from 1s --to 2500ms --annotate",
             "web_server;main;parse;sys_read_[k] 2000|worker;run;hash 4000"),
            ("--only-pid 20", "db;main;hash 8000"),
            ("--only-tid 11,20 --weight samples", "db;main;hash 1|worker;run;hash 1"),
            ("--only-comm ^wor", "worker;run;hash 4000"),
            ("--ignore-comm ^w", "db;main;hash 8000"),
            ("--only-comm ^wor --only-comm (?i)DB", "db;main;hash 8000|worker;run;hash 4000"),
            ("--ignore-comm ^web --ignore-comm db", "worker;run;hash 4000"),
            ("--only-comm ^w --ignore-comm ^web", "worker;run;hash 4000"),
            ("--only-tid 11 --only-tid 20", "db;main;hash 8000|worker;run;hash 4000"),
            ("--ignore parse --ignore run", "db;main;hash 8000"),
            ("--only-pid 20 --hide main --hide hash", "db 8000"),
            ("--focus hash --group all", "main;hash 8000|run;hash 4000"),
            ("--focus hash --focus main --group process", "db-20;main;hash 8000"),
            ("--ignore main --group thread", "worker-10/11;run;hash 4000"),
            ("--focus ^db$|lex", "web_server;main;parse;lex 1000"),
            ("--focus hash --ignore ^db$", "db;main;hash 8000|worker;run;hash 4000"),
            ("--hide . --group cpu", "cpu-0 9000|cpu-1 6000"),
            ("--hide . --group all", "[no frames] 15000"),
            ("--focus hash --reverse", "hash;main;db 8000|hash;run;worker 4000"),
        ]:
            with self.subTest(options):
                text = self.wick("export", "in", *options.split()).stdout
                self.assertEqual(text, expected.replace("|", "\n") + "\n")

    def test_a_value_that_a_later_one_replaces_is_said(self):
        done = self.wick("export", "in", "--event", "cpu-clock", "--event", "page-faults",
                         "--hide", "a", "--hide", "b", "--group", "comm", "--group", "comm")
        self.assertEqual(done.stdout, "db;grow 3\n")
        self.assertEqual(done.stderr,
                         "wick: --event takes one value, so 'page-faults' replaces 'cpu-clock'\n")

    def test_a_filter_that_keeps_nothing_is_said(self):
        self.assertIn("passes the view options, so a.svg has none",
                      self.wick("export", "in", "-o", "a.svg", "--focus", "nothing").stderr)
        self.assertIn("neither profile has samples",
                      self.wick("diff", "in", "in", "--focus", "nothing").stderr)

    def test_options_reach_every_format(self):
        for output in ("a.wick", "a.pb.gz", "a.speedscope.json", "a.folded"):
            with self.subTest(output):
                self.wick("export", "in", "-o", output, "--focus", "hash", "--from", "2.5s",
                          "--hide", "main")
                [(stack, weight)] = self.folded(output).items()
                self.assertEqual((stack[-1], "main" in stack, weight), ("hash", False, 8000))

    def test_an_option_without_its_data_is_refused(self):
        for option, lack in [("--from=1", "times"), ("--only-pid=1", "tasks"),
                             ("--group=thread", "tasks"), ("--group=cpu", "CPU numbers")]:
            done = self.wick("export", "-", option, stdin="a;b 1\n", status=1)
            self.assertIn(f"has no {lack}", done.stderr)

    def test_the_event_shown_is_named(self):
        self.assertIn("showing the event cpu-clock; choose another with --event: page-faults",
                      self.wick("export", "in").stderr)
        self.assertIn("cpu-clock, page-faults",
                      self.wick("export", "in", "--event", "cycles", status=1).stderr)

    def test_inputs_merge(self):
        self.wick("export", "in", "-o", "copy.wick")
        self.assertEqual(weight_of(self.folded("in", "copy.wick", "-", stdin=PROFILE)), 45000)


class Reports(WithProfile):
    def test_report_json(self):
        report = json.loads(self.wick("report", "in", "--json").stdout)
        self.assertEqual((report["event"], report["unit"], report["total"]),
                         ("cpu-clock", "nanoseconds", 15000))
        self.assertEqual(report["functions"][0],
                         {"name": "hash", "module": "app", "self": 12000, "total": 12000})
        self.assertIn({"name": "main", "module": "app", "self": 0, "total": 11000},
                      report["functions"])

    def test_without_a_terminal_the_viewer_is_the_report(self):
        text = self.wick("report", "in").stdout
        self.assertRegex(text, r"80\.0% +12\.0 us +80\.0%  hash  \(app\)")
        self.assertRegex(text, r"53\.3%  hash\n +main\n +db\n")
        for arguments in (["in"], ["view", "in"], [], ["-"]):
            self.assertEqual(self.wick(*arguments, stdin=PROFILE).stdout, text)

    def test_info_json(self):
        info = self.info("in")
        self.assertEqual((info["duration_ns"], info["truncated"]), (3_500_000_000, False))
        self.assertEqual([(e["name"], e["samples"], e["weight"], e["lost"])
                          for e in info["events"]], [("cpu-clock", 4, 15000, 0),
                                                     ("page-faults", 1, 3, 0)])

    def test_chains_that_stop_short_are_not_called_whole(self):
        chains = sample("a", "1/1", 0, 1, 1, "_start", "main") + sample("a", "1/1", 0, 2, 1, "main")
        self.assertEqual(self.info("-", stdin=chains)["events"][0]["complete"], 1)

    def test_names_stay_text(self):
        self.write("in", b'a\x1b[2J\x07;"</script>\xff 1\n')
        self.assertNotRegex(self.wick("report", "in").stdout, "[\x1b\x07]")
        functions = json.loads(self.wick("report", "in", "--json").stdout)["functions"]
        self.assertEqual([f["name"] for f in functions], ['"</script>\ufffd', "a\x1b[2J\x07"])


class Outputs(WithProfile):
    def test_a_failed_export_keeps_the_old_file(self):
        old = self.write("out.svg", "precious")
        self.wick("export", "missing", "-o", old, status=1)
        self.wick("export", "in", "--event", "nope", "-o", old, status=1)
        done = self.command("prlimit", "--fsize=100", WICK, "export", "in", "-o", old, status=1)
        self.assertIn("free some space", done.stderr)
        self.assertEqual(old.read_text(), "precious")
        self.assertEqual(sorted(os.listdir(self.dir)), ["in", "out.svg"])

    def test_a_full_disk_and_a_closed_pipe_are_told(self):
        done = self.wick("export", "in", "-f", "folded", "-o", "/dev/full", status=1)
        self.assertIn("No space left on device", done.stderr)
        reader, writer = os.pipe()
        os.close(reader)
        process = self.spawn(WICK, "export", "in", stdout=writer, stderr=subprocess.PIPE, text=True)
        os.close(writer)
        self.assertIn("cannot write standard output: Broken pipe", process.communicate()[1])
        self.assertEqual(process.returncode, 1)

    def test_a_planted_link_does_not_redirect_a_write(self):
        need_root()
        victim = self.write("victim", "precious")
        (self.dir / "out.folded").symlink_to(victim)
        os.lchown(self.dir / "out.folded", 65534, 65534)
        self.wick("export", "in", "-o", "out.folded")
        self.assertEqual(victim.read_text(), "precious")
        self.assertEqual(weight_of(self.folded("out.folded")), 15000)

    def test_wick_files_are_private(self):
        self.wick("export", "in", "-o", "out.wick")
        self.assertEqual(stat.S_IMODE((self.dir / "out.wick").stat().st_mode), 0o600)
