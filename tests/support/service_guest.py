"""A guest that boots Debian's systemd, with curl, the agent's unit, and a server on loopback."""

import subprocess
from pathlib import Path

from guest import CACHE
from harness import ROOT, cached_build

GUEST = "6.1-x86_64"
KERNEL_OPTIONS = "rdinit=/init-systemd"
SERVE = "httpd -f -p 127.0.0.1:4040 -h /work/www >/dev/null 2>&1 & echo $! >/work/server.pid"
STOP_SERVING = "kill $(cat /work/server.pid)"
AGENT_PID = "$(systemctl show --value -p MainPID wick-agent)"
JOURNAL = "journalctl -o cat -u wick-agent"


def files(*programs):
    """For Guest, with these programs in /bin."""
    root = CACHE / "services-x86_64"
    archive = cached_build("services.tar", (root / ".versions").read_text(), lambda made:
                           subprocess.run(["tar", "-cf", made, "-C", root, "."], check=True))
    in_bin = [*programs, *(ROOT / "helpers/systemd").iterdir()]
    return {"/services.tar": archive,
            "/init-systemd": Path(__file__).with_name("guest-init-systemd"),
            **{f"/bin/{path.name}": path for path in in_bin}}


def start_agent(options=""):
    """What docs/fleet.md has a user do."""
    return f"""sed -i -e 's|^WICK_PUSH=|&http://127.0.0.1:4040/cgi-bin/push|' \\
                      -e 's|^WICK_OPTIONS=|&{options}|' /etc/wick/agent.conf
               systemctl enable --now wick-agent
               until {JOURNAL} | grep -q 'recording, and sending'; do
                   [ {AGENT_PID} != 0 ] || {{ {JOURNAL} >&2; exit 1; }}
                   sleep 1
               done"""
