"""Grouping by container, with cgroups that are named as the runtimes and systemd name them."""

import guest

V2, V1 = "/sys/fs/cgroup", "/tmp/v1"
BACKENDS = ("bpf", "perf")
POD = "6b7c1e52-93aa-4d0f-8c11-02f5a7d9e3b4"
# By a program's name: the cgroup that it runs in, and the root frame that it must get.
HOMES = {
    "in_docker": (f"system.slice/docker-{64 * 'a'}.scope", f"docker-{12 * 'a'}"),
    "in_podman": (f"machine.slice/libpod-{64 * 'b'}.scope/container", f"podman-{12 * 'b'}"),
    "in_pod": (f"kubepods/burstable/pod{POD}/{64 * 'c'}", f"kubernetes-{12 * 'c'}"),
    "in_unit": ("system.slice/cron.service", "cron.service"),
    "in_none": ("plain", "[no container]"),
}


def inside(mount, name, script):
    """A command that joins NAME's cgroup between its fork and its exec, as a runtime does."""
    return f"sh -c 'echo $$ >{mount}/{HOMES[name][0]}/cgroup.procs; {script}'"


class Containers(guest.GuestScenario):
    cpus = guest.STEADY

    @classmethod
    def files(cls):
        return [guest.guest_program(cls.architecture, "named_spinner.c", f"-DNAME={name}",
                                    name=name)
                for name in HOMES]

    def make_cgroups(self, mount):
        self.sh("mkdir -p " + " ".join(f"{mount}/{path}" for path, _ in HOMES.values()))

    def roots(self, options, script, user=None, rate="-F 999"):
        """Records SCRIPT, and gives the root frames under which each program spun."""
        self.sh(f"rm -f profile.wick; cat >job <<'END'\n{script}\nEND")
        self.sh(f"wick record {rate} {options} -- sh job", user=user)
        roots = {}
        for stack in self.guest_folded("--group container profile.wick"):
            for name in HOMES.keys() & set(stack):
                roots.setdefault(name, set()).add(stack[0])
        return roots

    def expected(self, *names):
        return {name: {HOMES[name][1]} for name in names or HOMES}


@guest.in_guests("6.1-x86_64")
class Version2(Containers):
    def setUp(self):
        super().setUp()
        self.sh(f"echo +pids >{V2}/cgroup.subtree_control")
        self.make_cgroups(V2)

    def test_processes_that_live_for_five_milliseconds(self):
        script = "\n".join(inside(V2, name, f"exec {name} 5") for name in HOMES)
        for backend in BACKENDS:
            with self.subTest(backend):
                self.assertEqual(self.roots(f"--backend {backend}", script), self.expected())

    def test_a_cgroup_that_goes_with_its_short_process(self):
        folder = f"{V2}/docker/{64 * 'd'}"
        script = (f"mkdir -p {folder}; sh -c 'echo $$ >{folder}/cgroup.procs; exec in_docker 5'\n"
                  f"rmdir {folder}")
        for backend in BACKENDS:
            with self.subTest(backend):
                self.assertEqual(self.roots(f"--backend {backend}", script),
                                 {"in_docker": {f"docker-{12 * 'd'}"}})

    def test_a_process_whose_only_sample_is_of_its_exit(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                self.roots(f"--backend {backend} -a -e tracepoint:sched:sched_process_exit",
                           inside(V2, "in_pod", "exec in_pod 1") + "; true", rate="")
                stacks = self.guest_folded("--group container --only-comm in_pod profile.wick")
                self.assertEqual({stack[0] for stack in stacks}, {HOMES["in_pod"][1]})

    def test_a_process_that_ran_before_and_is_moved(self):
        pid = self.start("in_unit 600000")
        for backend in BACKENDS:
            with self.subTest(backend):
                self.sh(f"echo {pid} >{V2}/{HOMES['in_unit'][0]}/cgroup.procs")
                script = f"sleep 1; echo {pid} >{V2}/{HOMES['in_pod'][0]}/cgroup.procs; sleep 1"
                self.assertEqual(self.roots(f"--backend {backend} -a", script, rate="-F 49"),
                                 {"in_unit": {HOMES["in_unit"][1], HOMES["in_pod"][1]}})

    def test_waits_have_their_containers(self):
        script = inside(V2, "in_docker", "exec sleep 0.05")
        for backend in BACKENDS:
            with self.subTest(backend):
                self.roots(f"--backend {backend} -e wall", script)
                stacks = self.guest_folded("--group container --only-comm sleep profile.wick")
                self.assertEqual({stack[0] for stack in stacks}, {HOMES["in_docker"][1]})

    def test_without_privileges(self):
        self.sh(f"chown -R user {V2}; echo 2 >/proc/sys/kernel/perf_event_paranoid")
        script = "\n".join(inside(V2, name, f"exec {name} 5") for name in HOMES)
        self.assertEqual(self.roots("", script, user="user"), self.expected())
        self.roots("-e wall", inside(V2, "in_pod", "exec sleep 3"), user="user")
        stacks = self.guest_folded("--group container --only-comm sleep profile.wick")
        self.assertEqual({stack[0] for stack in stacks}, {HOMES["in_pod"][1]})


@guest.in_guests("6.1-x86_64")
class WithoutIds(Containers):
    """Where a sample does not tell its container, /proc and the parent do."""

    def check_children(self, mount):
        self.make_cgroups(mount)
        script = "".join(inside(mount, name, f"{name} 5; {name} 5; sleep 3") + " &\n"
                         for name in HOMES) + "wait"
        for backend in BACKENDS:
            with self.subTest(backend):
                self.assertEqual(self.roots(f"--backend {backend}", script), self.expected())

    def test_before_any_controller_is_enabled(self):
        self.check_children(V2)

    def test_with_cgroup_v1(self):
        self.sh(f"mkdir {V1} && mount -t cgroup -o none,name=systemd cgroup {V1}")
        self.check_children(V1)
        self.sh(inside(V1, "in_docker", "exec wick record -F 999 -- in_docker 5"))
        stacks = self.guest_folded("--group container profile.wick")
        self.assertEqual({stack[0] for stack in stacks}, {HOMES["in_docker"][1]})
