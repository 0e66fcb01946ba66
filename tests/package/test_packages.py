"""Each way to install wick gives one that records a program and draws it, without the checkout.

Run by `./dev test-package`, which makes build/dist and the minimal root first.
"""

import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness import NOBODY, ROOT, WICK, Scenario, compile_program, parse_folded, share_of

DIST = ROOT / "build/dist"
CACHE = ROOT / "build/cache"
HIDE_CHECKOUT = f"mount -t tmpfs none {shlex.quote(str(ROOT))}"
PAGES = ["share/bash-completion/completions/wick.bash", "share/fish/vendor_completions.d/wick.fish",
         "share/doc/wick/manual.md", "share/wick/cmake/wick-config.cmake", "include/wick.mk",
         "lib/systemd/system/wick-agent.service", "share/wick/systemd/agent.conf"]


def only(pattern):
    [path] = DIST.glob(pattern)
    return path


class Installed(Scenario):
    def apart(self, *commands, **options):
        """Run shell commands in a mount namespace in which the checkout is empty."""
        script = " && ".join([HIDE_CHECKOUT, f"test ! -e {shlex.quote(str(ROOT))}/dev", *commands])
        return self.command("unshare", "--mount", "sh", "-c", script, **options)

    def check_it_records_and_draws(self, wick, folder, enter="", mounts="true"):
        """As root and as nobody. ENTER starts a command line that is to run in FOLDER."""
        folder.chmod(0o777)
        shutil.copy(compile_program("known_shares.c"), folder)
        for user, backend in (("", "bpf"), (shlex.join(NOBODY), "perf")):
            run = f"{enter} {user} {wick}"
            done = self.apart(mounts, f"{run} record -o {backend}.wick ./known_shares 400",
                              f"{run} export {backend}.wick -o {backend}.svg",
                              f"{run} export {backend}.wick -o {backend}.folded",
                              f"{run} {backend}.wick", f"{run} info --json {backend}.wick")
            self.assertIn("spin", done.stdout)
            self.assertIn(f'"backend": "{backend}"', done.stdout)
            stacks = parse_folded((folder / f"{backend}.folded").read_text())
            self.assertAlmostEqual(share_of(stacks, lambda stack: ";main;parse;lex;spin" in
                                            ";".join(stack)), 0.25, delta=0.08)
            self.assertIn("render", "".join(ElementTree.parse(folder / f"{backend}.svg")
                                            .getroot().itertext()))

    def check_files(self, prefix, *names):
        self.assertEqual([name for name in [*PAGES, *names] if not (prefix / name).is_file()], [])

    def check_library(self, prefix, lib):
        shutil.copytree(ROOT / "examples/library", self.dir / "example")
        flags = f"$(pkg-config --define-variable=prefix={prefix} --cflags --libs wick)"
        self.apart(f"cc -O2 example/region.c -o region {flags}", "./region region.folded",
                   "grep -q sort region.folded",
                   env={"PKG_CONFIG_LIBDIR": f"{lib}/pkgconfig", "LD_LIBRARY_PATH": str(lib)})


class Deb(Installed):
    def test_unpacked_on_this_machine(self):
        self.command("dpkg", "--extract", only("*.deb"), "deb")
        prefix = self.dir / "deb/usr"
        self.check_files(prefix, "share/man/man1/wick.1.gz", "share/zsh/vendor-completions/_wick",
                         "share/doc/wick/copyright")
        self.assertEqual([path.name for path in (self.dir / "deb/etc").rglob("*")],
                         ["wick", "agent.conf"])
        self.check_it_records_and_draws(prefix / "bin/wick", self.dir)
        self.check_library(prefix, prefix / f"lib/{platform.machine()}-linux-gnu")
        self.command("grep", "-rlF", ROOT, "deb", status=1)

    def test_in_a_minimal_root_with_only_its_dependencies(self):
        root = self.dir / "root"
        self.command("cp", "-a", CACHE / "root", root)
        (root / "work").mkdir()
        for package in [only("*.deb"), *(CACHE / "root-packages").glob("*.deb")]:
            shutil.copy(package, root / "work")
        enter = f"chroot {root} env --chdir=/work PATH=/usr/sbin:/usr/bin:/sbin:/bin"
        self.apart(f"{enter} sh -c 'dpkg --install *.deb && ldconfig -p | grep libwick.so.0'")
        self.check_it_records_and_draws("wick", root / "work", enter, mounts=(
            f"mount -t proc proc {root}/proc && mount --rbind /sys {root}/sys"))
        self.apart(f"{enter} dpkg --purge wick")
        self.assertEqual(list((root / "usr").rglob("*wick*")), [])


class Tarballs(Installed):
    def unpack(self, name):
        self.command("tar", "-xf", only(f"wick-*-{name}.tar.gz"))
        return self.dir / only(f"wick-*-{name}.tar.gz").name.removesuffix(".tar.gz")

    def test_checksums_cover_every_file(self):
        checked = self.command("sha256sum", "--check", "SHA256SUMS", cwd=DIST).stdout
        self.assertEqual(set(re.findall(r"(.*): OK", checked)) | {"SHA256SUMS"},
                         {path.name for path in DIST.iterdir()})

    def test_this_machines_records_and_draws(self):
        prefix = self.unpack(f"linux-{platform.machine()}")
        self.check_it_records_and_draws(prefix / "bin/wick", self.dir)

    def test_both_are_static_and_complete(self):
        pages = set()
        for architecture, machine in (("x86_64", "X86-64"), ("aarch64", "AArch64")):
            prefix = self.unpack(f"linux-{architecture}")
            self.check_files(prefix, "share/zsh/site-functions/_wick", "LICENSE", "licenses/LGPL-3",
                             "licenses/libdw-dev.copyright")
            headers = self.command("readelf", "-hl", prefix / "bin/wick").stdout
            self.assertIn(machine, headers)
            self.assertNotIn("INTERP", headers)
            # The very program that `./dev test-vm` runs in guests.
            self.command("cmp", prefix / "bin/wick", WICK.parent / f"static-{architecture}/wick")
            notice = (prefix / "NOTICE").read_text()
            self.assertNotIn("@", notice)
            for package in ("libc6-dev", "libbpf-dev", "libdw-dev", "libiberty-dev", "zlib1g-dev"):
                self.assertRegex(notice, rf"\n +{package}[-\w]* \d")
            pages.add((prefix / "share/man/man1/wick.1").read_text())
        [page] = pages
        self.assertIn("wick record", page)

    def test_the_notices_command_relinks_it(self):
        notice = (self.unpack(f"linux-{platform.machine()}") / "NOTICE").read_text()
        link = self.command("sh", "-c", re.search(r"`(ninja .*)`", notice)[1], cwd=ROOT).stdout
        system = re.search(r"\S+/libz\.a", link)[0]
        # A changed library: the same, with other words for a damaged stream.
        self.write("libz.a", Path(system).read_bytes().replace(b"header check", b"header CHECK"))
        link = link.replace(system, f"{self.dir}/libz.a").replace("-o wick", f"-o {self.dir}/wick")
        self.command("sh", "-c", link, cwd=WICK.parent / f"static-{platform.machine()}")
        self.assertIn(b"header CHECK", (self.dir / "wick").read_bytes())
        self.command("./wick", "--version")

    def test_the_source_for_relinking_is_whole(self):
        self.command("tar", "-xf", only("*-source.tar.gz"), "--strip-components=1")
        self.command("diff", "-r", "src", ROOT / "src")
        self.command("meson", "setup", "-Dstatic=true", "build")


class Clone(Installed):
    def test_installed_from_a_clone_that_is_then_removed(self):
        self.command("git", "-c", "safe.directory=*", "clone", "--quiet", ROOT.as_uri(), "clone")
        # A whole build can take longer than the harness allows one command.
        script = f"{HIDE_CHECKOUT} && clone/dev install at"
        subprocess.run(["unshare", "--mount", "sh", "-c", script], cwd=self.dir, check=True)
        shutil.rmtree(self.dir / "clone")
        prefix = self.dir / "at"
        self.check_files(prefix, "share/man/man1/wick.1", "share/zsh/site-functions/_wick",
                         "lib/libwick.a")
        self.check_it_records_and_draws(prefix / "bin/wick", self.dir)
        self.check_library(prefix, prefix / "lib")
