"""Recording the whole system, some CPUs, or a cgroup."""

import re

import guest
from harness import share_of, weight_of

SPINNERS = ("left", "right", "late")
CGROUPS = "/sys/fs/cgroup"
CPU_1 = "/sys/devices/system/cpu/cpu1/online"
BACKENDS = ("bpf", "perf")


def tasks_in(stacks):
    return {stack[0] for stack in stacks}


class Targets(guest.GuestScenario):
    @classmethod
    def files(cls):
        return cls.programs()

    @classmethod
    def programs(cls):
        spinners = [guest.guest_program(cls.architecture, "named_spinner.c", f"-DNAME={name}",
                                        name=name)
                    for name in SPINNERS]
        return [*spinners, guest.guest_program(cls.architecture, "bpf_spinner.c")]

    def stacks_of(self, arguments, export=""):
        self.said = self.sh(f"wick record {arguments}").stderr
        return self.guest_folded(f"{export} profile.wick")

    def assert_whole(self, stacks, name):
        spinning = {stack: weight for stack, weight in stacks.items() if stack[0] == name
                    and name in stack[1:]}
        self.assertTrue(spinning, stacks)
        self.assertEqual({(stack[1], *stack[4:6]) for stack in spinning},
                         {("_start", "main", name)})


@guest.in_guests()
class WholeSystem(Targets):
    cpus = guest.STEADY

    @classmethod
    def files(cls):
        """Debian's Python is only in /container, with just what it needs to start."""
        root = guest.CACHE / f"python-{cls.architecture}"
        python = {f"/container/{path.relative_to(root)}": path for pattern in (
            "usr/bin/python3.11", "usr/lib/python3.11/os.py",
            "usr/lib/python3.11/encodings/[_au]*.py", "lib/*/lib[cm].so.6",
            "lib/*/lib[ez]*.so.1", "lib/*/ld-*") for path in root.glob(pattern)}
        loader, = root.glob("lib/*/ld-*")
        python.update({f"/container/{folder}/{loader.name}": loader for folder in ("lib", "lib64")})
        return {**{f"/bin/{path.name}": path for path in cls.programs()}, **python}

    def test_python_in_a_container(self):
        def python(function):
            return ("chroot /container /usr/bin/python3.11 -S -c "
                    f"'def {function}():\n while True: sum(range(999))\n{function}()'")
        self.addCleanup(self.sh, "kill -9 $(pidof python3.11)", status=None)
        self.start(python("early"))
        self.sh(f"cat >job <<'END'\nunshare -p -m -f {python('late')} >/dev/null 2>&1 &\n"
                "sleep 3; kill -STOP $(pidof python3.11)\nEND")
        stacks = self.stacks_of("-a -- sh job", "-U --only-comm python")
        for function in ("early", "late"):
            self.assertGreater(weight_of(stacks, lambda stack: stack[1:2] == ("_start",) and (
                f";<module> (<string>);{function} (<string>)" in ";".join(stack))), 10, self.said)

    def test_processes_that_ran_before_and_that_start_meanwhile(self):
        self.start("left 600000")
        for backend in BACKENDS:
            with self.subTest(backend):
                stacks = self.stacks_of(f"-a --backend {backend} -- late 500")
                self.assert_whole(stacks, "left")
                self.assert_whole(stacks, "late")
                self.assertFalse([task for task in tasks_in(stacks) if task.startswith("swapper")])
                event, = self.guest_info()["events"]
                self.assertEqual((event["frequency"], event["lost"]), (99, 0))

    def test_the_idle_task_is_kept_on_request(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                stacks = self.stacks_of(f"-a --idle -d 3 --backend {backend}")
                self.assertGreater(share_of(stacks, lambda stack: stack[0].startswith("swapper") and
                                            "do_idle" in stack and "[truncated]" not in stack), 0.2,
                                   stacks)

    def test_user_or_kernel_frames_alone(self):
        self.start("dd if=/dev/zero of=/dev/null bs=4k")
        for flag, kernel in (("-U", {False}), ("-K", {True})):
            stacks = self.stacks_of(f"-a {flag} -d 1", "--annotate")
            self.assertEqual({frame.endswith("_[k]") for stack in stacks if stack[0] == "dd"
                              for frame in stack[1:]}, kernel, stacks)

    def test_a_cgroup_with_those_below_it_and_a_process_that_joins(self):
        self.sh(f"mkdir -p {CGROUPS}/service/worker")
        remedy = re.search("`(echo .*)`",
                           self.sh("wick record --cgroup /service true", status=None).stderr)
        self.sh(remedy[1] if remedy else "true")
        self.sh(f"echo {self.start('left 600000')} >{CGROUPS}/service/worker/cgroup.procs")
        self.start("right 600000")
        for backend, path in zip(BACKENDS, (f"{CGROUPS}/service", "/service")):
            with self.subTest(backend):
                late = self.start("late 600000")
                join = f"sh -c 'echo {late} >{CGROUPS}/service/cgroup.procs; sleep 3'"
                stacks = self.stacks_of(f"--cgroup {path} -F 199 --backend {backend} -- {join}")
                self.sh(f"kill -9 {late}")
                self.assertEqual(tasks_in(stacks), {"left", "late"})
                self.assert_whole(stacks, "left")
                self.assert_whole(stacks, "late")
                event, = self.guest_info()["events"]
                self.assertLess(event["sampled_time_ns"], 1.2 * event["cpu_time_ns"])
        self.assertIn("/etc is not a cgroup", self.sh("wick record --cgroup /etc", status=1).stderr)

    def test_the_whole_system_from_inside_a_pid_namespace(self):
        self.start("left 600000")
        for backend in BACKENDS:
            with self.subTest(backend):
                self.sh(f"unshare -pf --mount-proc wick record -a --backend {backend} -- late 500")
                stacks = self.guest_folded()
                self.assert_whole(stacks, "late")
                self.assertFalse([stack for stack in stacks if stack[0].startswith("swapper")])
                self.assertIn("--pid=host", str(self.guest_info()["problems"]))

    def test_a_module_that_is_loaded_meanwhile_is_named(self):
        self.addCleanup(self.sh, "rmmod brd")
        stacks = self.stacks_of("-F 299 -- sh -c 'dd if=/dev/zero of=/dev/null bs=1M count=30; "
                                "sleep 1; insmod /lib/brd.ko* rd_nr=1; for i in $(seq 5); do "
                                "dd if=/dev/zero of=/dev/ram0 bs=1M count=8 oflag=direct; done'")
        callees = {stack[stack.index("__submit_bio") + 1] for stack in stacks
                   if "__submit_bio" in stack[:-1]}
        self.assertIn("brd_submit_bio", callees)
        self.assertFalse([name for name in callees if "0x" in name])

    def test_an_ebpf_program_is_named_even_once_it_has_gone(self):
        for target in ("-a", "-F 99"):
            with self.subTest(target):
                script = "ls -R /sys/class/tty >/dev/null; sleep 1; bpf_spinner 700"
                stacks = self.stacks_of(f"{target} -- sh -c '{script}'")
                own = {stack: weight for stack, weight in stacks.items()
                       if stack[0] == "bpf_spinner"}
                self.assertGreater(share_of(own, lambda stack: any(
                    re.fullmatch(r"bpf_prog_\w+_counts_down", frame) for frame in stack)), 0.5, own)


@guest.in_guests("6.12-x86_64", "6.1-aarch64")
class TwoCpus(Targets):
    def test_chosen_cpus(self):
        left = self.start("taskset 1 left 600000")
        right = self.start("taskset 2 right 600000")
        for backend in BACKENDS:
            for target in ("", f"-F 99 -p {left},{right}"):
                with self.subTest(backend=backend, target=target):
                    stacks = self.stacks_of(f"-C 1 {target} -d 1.5 --backend {backend}")
                    self.assert_whole(stacks, "right")
                    self.assertNotIn("left", tasks_in(stacks))
                    self.assertEqual(len(tasks_in(self.guest_folded("--group cpu profile.wick"))),
                                     1)
        self.assertIn("CPU 7 is offline or does not exist",
                      self.sh("wick record -C 7", status=1).stderr)

    def test_a_cpu_that_comes_back_is_sampled_again_and_only_once(self):
        script = f"sh -c 'echo 0 >{CPU_1}; echo 1 >{CPU_1}; sleep 4; taskset 2 late 2000'"
        for backend in BACKENDS:
            for target in ("-a", "-F 99"):
                with self.subTest(backend=backend, target=target):
                    stacks = self.stacks_of(f"{target} --backend {backend} -- {script}")
                    self.assert_whole(stacks, "late")
                    # While the host keeps the guest waiting, its clocks run on and its ticks don't.
                    samples = weight_of(stacks, lambda stack: "late" in stack[1:])
                    self.assertGreater(samples, 2 * 99 / 3)
                    self.assertLess(samples, 2 * 99 * 1.4)
                    self.assertIn("CPU 1 went offline", self.said)

    def test_a_cpu_that_goes_offline_is_said_and_the_rest_is_kept(self):
        self.addCleanup(self.sh, f"echo 1 >{CPU_1}")
        script = f"left 700; echo 0 >{CPU_1}; late 700"
        for backend in BACKENDS:
            for target, ending in (("-a", ""), ("-F 99", f"; echo 1 >{CPU_1}")):
                with self.subTest(backend=backend, target=target):
                    self.sh(f"echo 1 >{CPU_1}")
                    command = f"sh -c '{script}{ending}'"
                    stacks = self.stacks_of(f"{target} --backend {backend} -- {command}")
                    self.assert_whole(stacks, "left")
                    self.assert_whole(stacks, "late")
                    self.assertIn("CPU 1 went offline", self.said)
        self.sh(f"echo 0 >{CPU_1}")
        self.assert_whole(self.stacks_of(f"-F 99 -- sh -c 'late 700; echo 1 >{CPU_1}'"), "late")
        self.assertIn("CPU 1 came online", self.said)
