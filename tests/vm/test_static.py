"""The static binary needs nothing of the machine that it runs on."""

import guest
from harness import ROOT, Scenario


class StaticFile(Scenario):
    def test_is_one_small_stripped_file(self):
        for architecture in ("x86_64", "aarch64"):
            with self.subTest(architecture):
                path = ROOT / f"build/static-{architecture}/wick"
                self.assertLessEqual(path.stat().st_size, 6_000_000)
                layout = self.command("readelf", "--wide", "--segments", "--sections", path).stdout
                self.assertIn(".text", layout)
                for part in ("INTERP", "DYNAMIC", ".symtab", ".debug_"):
                    self.assertNotIn(part, layout)


@guest.in_guests()
class BareMachine(guest.GuestScenario):
    steady = True

    def test_records_and_draws(self):
        self.sh("wick record -o flame.svg -o profile.wick -- "
                "sh -c 'head -c 2000000 /dev/zero | md5sum'")
        info = self.guest_info()
        self.assertEqual((info["backend"], info["architecture"]), ("bpf", self.architecture))
        self.assertIn("md5sum", {stack[0] for stack in self.guest_folded()})
        self.assertIn("md5sum", self.sh("cat flame.svg").stdout)
        self.assertEqual(self.folded(self.fetch("profile.wick")), self.guest_folded())
