"""QEMU guests, for whatever records the whole system, changes a sysctl, or needs another kernel.

A guest has BusyBox, the static wick and the test's own programs in /bin, and the users root and
`user` (uid 1000). Commands run as root in /work.
"""

import base64
import gzip
import json
import os
import platform
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, Scenario, compile_program, parse_folded

CACHE = ROOT / "build/cache"
GUESTS = ["6.1-x86_64", "6.12-x86_64", "6.1-aarch64"]
MACHINES = {
    "x86_64": (["-cpu", "max"], "ttyS0"),
    "aarch64": (["-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"], "ttyAMA0"),
}
KERNEL_OPTIONS = "quiet loglevel=1 panic=-1 cryptomgr.notests no_timer_check"
TIMEOUT = 600
# An idle guest whose clock counts instructions may sleep through its timer, until some input comes.
NUDGE_SECONDS = 2
# One CPU whose clock counts its instructions, at 8 ns each: no load on the host can bend its times.
STEADY = ["-accel", "tcg", "-smp", "1", "-icount", "shift=3"]
# Two CPUs in real time, which take turns on one thread of the host.
TAKING_TURNS = ["-accel", "tcg,thread=single", "-smp", "2"]
# With a thread for each, QEMU 7.2 can keep running the breakpoint that the kernel puts in its own
# code for a moment to switch a probe on or off. The guest then hangs, so tests do without this.
PARALLEL = ["-accel", "tcg,thread=multi", "-smp", "2"]


def guest_program(architecture, source, *flags, name=None):
    """tests/programs/SOURCE, linked statically for a guest."""
    compiler = "g++" if source.endswith(".cc") else "gcc"
    if architecture != platform.machine():
        compiler = f"{architecture}-linux-gnu-{compiler}"
    return compile_program(source, "-static", *flags, compiler=compiler, name=name)


class Guest:
    def __init__(self, name, files=(), memory=768, cpus=TAKING_TURNS, options=""):
        """FILES is paths to put in /bin, or a dict from paths in the guest to paths here."""
        self.architecture = name.split("-")[1]
        self.folder = Path(tempfile.mkdtemp(prefix="wick-guest-"))
        self.console = b""
        kernel = CACHE / f"kernel-{name}"
        if not isinstance(files, dict):
            files = {f"/bin/{Path(file).name}": file for file in files}
        modules = {f"/lib/{module.name}": module for module in kernel.rglob("*.ko*")}
        machine, console = MACHINES[self.architecture]
        yields = ["nice", "-n", "19"] if cpus is STEADY else []
        self.qemu = subprocess.Popen(
            [*yields, f"qemu-system-{self.architecture}", *cpus, *machine, "-m", str(memory),
             "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio",
             "-no-reboot", "-kernel", next(kernel.glob("boot/vmlinuz-*")),
             "-initrd", self.make_initramfs({**modules, **files}),
             "-append", f"console={console} {KERNEL_OPTIONS} {options}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
        try:
            self.await_line(b"@@ready", TIMEOUT)
        except BaseException:
            self.close()
            raise

    def make_initramfs(self, files):
        root = self.folder / "root"
        for folder in ("bin", "dev", "etc", "proc", "sys", "tmp", "work"):
            (root / folder).mkdir(parents=True)
        busybox = next((CACHE / f"busybox-{self.architecture}").rglob("bin/busybox"))
        files = {"/init": Path(__file__).with_name("guest-init"),
                 "/bin/busybox": busybox,
                 "/bin/wick": ROOT / f"build/static-{self.architecture}/wick", **files}
        for inside, outside in files.items():
            target = root / inside.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(outside, target)
        (root / "bin/sh").symlink_to("busybox")
        (root / "etc/passwd").write_text("root:x:0:0::/work:/bin/sh\n"
                                         "user:x:1000:1000::/work:/bin/sh\n")
        (root / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", shell=True,
                       cwd=root,
                       check=True)
        return self.folder / "initramfs"

    def await_line(self, marker, timeout):
        deadline = time.monotonic() + timeout
        while True:
            line, newline, rest = self.console.partition(marker)[2].partition(b"\n")
            if newline:
                self.console = rest
                return line
            ready = select.select([self.qemu.stdout], [], [], NUDGE_SECONDS)[0]
            if not ready and time.monotonic() < deadline:
                self.qemu.stdin.write(b" ")
                continue
            more = os.read(self.qemu.stdout.fileno(), 1 << 16) if ready else b""
            if not more:
                # Or each later test would wait for it just as long.
                self.qemu.kill()
                raise AssertionError(f"the guest {'ended' if ready else 'timed out'}:\n"
                                     + self.console[-4000:].decode(errors="replace"))
            self.console += more

    def run(self, script, timeout=TIMEOUT):
        """Run a shell script; its output is bytes, and its errors text."""
        self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        status, *streams = self.await_line(b"@@done", timeout).split()
        output, errors = (gzip.decompress(base64.b64decode(stream)) for stream in streams)
        return subprocess.CompletedProcess(script, int(status), output,
                                           errors.decode(errors="replace"))

    def close(self):
        self.qemu.kill()
        self.qemu.__exit__(None, None, None)
        shutil.rmtree(self.folder)


class GuestScenario(Scenario):
    """Tests that share one boot. Make a class for each guest with @in_guests."""

    guest_name = None
    cpus = TAKING_TURNS
    kernel_options = ""

    @property
    def in_real_time(self):
        return self.cpus is not STEADY

    @classmethod
    def files(cls):
        """What the guest needs beyond wick; see Guest."""
        return []

    @classmethod
    def setUpClass(cls):
        cls.architecture = cls.guest_name.split("-")[1]
        cls.guest = Guest(cls.guest_name, cls.files(), cpus=cls.cpus, options=cls.kernel_options)
        cls.addClassCleanup(cls.guest.close)

    def sh(self, script, status=0, user=None, binary=False):
        done = self.guest.run(f"su {user} -c {shlex.quote(script)}" if user else script)
        if not binary:
            done.stdout = done.stdout.decode(errors="replace")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{script}\n{done.stderr}")
        return done

    def start(self, command):
        """Run a busy command until the test ends; gives its pid, once it is under way."""
        wait = "while [ $(awk '{print $14 + $15}' /proc/$!/stat) -lt 10 ]; do sleep 0.1; done"
        pid = int(self.sh(f"{command} >/dev/null 2>&1 & echo $!; {wait}").stdout)
        self.addCleanup(self.sh, f"kill -9 {pid}", status=None)
        return pid

    def fetch(self, path):
        """Copy a file out of the guest, into the test's scratch folder."""
        return self.write(Path(path).name, self.sh(f"cat {path}", binary=True).stdout)

    def guest_folded(self, arguments="profile.wick"):
        return parse_folded(self.sh(f"wick export -f folded {arguments}").stdout)

    def guest_info(self, arguments="profile.wick"):
        return json.loads(self.sh(f"wick info --json {arguments}").stdout)


def in_guests(*names):
    """Replace a GuestScenario by one class for each of these guests, or for all."""
    def multiply(template):
        module = sys.modules[template.__module__]
        for name in names or GUESTS:
            title = f"{template.__name__}_{name.replace('.', '_').replace('-', '_')}"
            setattr(module, title, type(title, (template,),
                                        {"guest_name": name, "__module__": module.__name__}))
    return multiply
