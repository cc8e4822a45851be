"""Child processes that are restarted when they die, and that never outlive their parent.

Run as a module, this is the child's side: `python -m evalsite.processes MODULE ARGUMENT...`.
"""

import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field

GRACE_SECONDS = 5


@dataclass
class Child:
    name: str
    arguments: list[str]  # a module and its arguments
    inherited_fds: tuple[int, ...] = ()
    niceness: int = 0
    process: "subprocess.Popen[bytes]" = field(init=False)

    def start(self) -> None:
        # In a group of its own, Ctrl-C reaches only the parent, which then stops each child in turn.
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, *self.arguments],
            stdin=subprocess.PIPE,
            pass_fds=self.inherited_fds,
            process_group=0,
        )
        if self.niceness:
            os.setpriority(
                os.PRIO_PROCESS, self.process.pid, os.getpriority(os.PRIO_PROCESS, 0) + self.niceness
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None


def stop(children: list[Child]) -> None:
    for child in children:
        assert child.process.stdin
        child.process.stdin.close()
    for child in children:
        child.process.wait()


def _end_with_parent() -> None:
    # The pipe closes however the parent ends, SIGKILL included.
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
