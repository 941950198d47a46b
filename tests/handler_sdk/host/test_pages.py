import platform
import re
import subprocess
import sys

FORKS = """
import mmap, os, resource
from handler_sdk._host.runtime.pages import PageList

pages, data = PageList(), bytearray(b"x" * 1000 * mmap.PAGESIZE)
for number in range(3):
    pages.count_fork()
    if not os.fork():
        pages.begin()
        is_intact = data.count(b"x") == len(data)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        data[:: mmap.PAGESIZE] = bytes(1000)
        print(is_intact, resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before > 500, flush=True)
        pages.end()
        os._exit(0)
    os.wait()
"""


def test_a_worker_has_the_pages_that_the_scout_wrote_to_with_their_parents_bytes():
    can_copy_ahead = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (5, 14)

    printed = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True, check=True).stdout

    is_intact, has_faulted = zip(*map(str.split, printed.splitlines()), strict=True)
    assert is_intact == ("True", "True", "True")
    assert has_faulted == ("True", "True", "False") or not can_copy_ahead
