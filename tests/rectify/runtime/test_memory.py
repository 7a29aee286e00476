import subprocess
import sys

THREADS_ALLOCATE = """
import psutil, threading
from wa_rectify.runtime.memory import release_memory, keep_memory_level

def work():
    for _ in range(2):
        blocks = [b"x" * 20_000_000]
        blocks.clear()
    together.wait()

keep_memory_level()
together, before = threading.Barrier(4), psutil.Process().memory_info().rss
threads = [threading.Thread(target=work) for _ in range(4)]
for step in (threading.Thread.start, threading.Thread.join):
    list(map(step, threads))
release_memory()
print((psutil.Process().memory_info().rss - before) / 1e6)
"""


def kept_mb(code):
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def test_what_threads_have_freed_goes_back_to_the_system():
    assert kept_mb(THREADS_ALLOCATE) < 5


def test_the_heap_gets_no_huge_pages():
    code = THREADS_ALLOCATE.partition("together, before")[0] + "print(open('/proc/self/status').read())"
    assert b"THP_enabled:\t0" in subprocess.run([sys.executable, "-c", code], capture_output=True).stdout
