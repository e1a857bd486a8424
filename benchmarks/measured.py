"""Running the real command, for its time and its peak memory. Linux only."""

import subprocess
import sys

from benchmarks.common import best_time

# A child's own high-water mark. The one that `wait4` reports can be its parent's.
MEASURED = (
    "import atexit, pathlib; from streamfaces.cli import main; atexit.register(lambda: "
    "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])); main()"
)


def start(*arguments, **options) -> subprocess.Popen:
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finish(process: subprocess.Popen) -> float:
    """The peak memory in MB."""
    output, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(errors)
    return int(output.split()[-1]) * 1024 / 1e6


def run(*arguments, **options) -> tuple[float, float]:
    """Seconds and peak memory of a whole command."""
    return best_time(lambda: finish(start(*arguments, **options)), 1)
