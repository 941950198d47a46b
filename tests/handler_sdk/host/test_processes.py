"""A try behaves as if a fresh interpreter had imported its file and called its function."""

import gzip
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.project import eventually

ISOLATIONS = ["fork", "spawn", "shared"]

CHILDREN = """
    import asyncio, multiprocessing, os, signal, subprocess, sys, time
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from airflow.sdk import Connection, Variable, get_current_context, task_handler

    NAMES = ["north", "south", "east"]

    def ask(name):
        answers = {(Variable.get(name), Connection.get(name).host) for _ in range(15)}
        get_current_context()["ti"].xcom_push(name, name)
        return [*answers.pop(), len(answers), get_current_context()["run_id"]]

    @task_handler
    def in_pool(method: str):
        with multiprocessing.get_context(method).Pool(2) as pool:
            return pool.map(ask, NAMES, chunksize=1)

    @task_handler
    async def in_executors():
        loop = asyncio.get_running_loop()
        with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as processes, ThreadPoolExecutor() as threads:
            places = zip([threads, processes, processes], NAMES)
            return await asyncio.gather(*(loop.run_in_executor(place, ask, name) for place, name in places))

    @task_handler
    def in_program(keeps_environment: bool):
        code = "import handler_sdk; print(handler_sdk.Variable.get('west'))"
        environment = None if keeps_environment else {}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
        return (done.stdout or done.stderr).splitlines()[-1]

    def terminate_children():
        children = [multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]) for _ in range(5)]
        for child in children:
            child.start()
            child.terminate()
            child.join()
        return [child.exitcode for child in children]

    task_handler(name="terminate")(terminate_children)

    @task_handler
    async def terminate_async():
        codes = terminate_children()
        await asyncio.sleep(0.05)
        return codes

    @task_handler
    def bare_fork():
        if not (pid := os.fork()):
            sys.exit(3)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
"""


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_a_trys_children_get_their_own_answers_and_can_be_terminated(project, start_host, isolation):
    # A name with a dot is no module's name, and spawned children must still be able to import it.
    project.write("dags/my.handlers.py", CHILDREN)
    host = start_host().describe(isolation=isolation)
    names = ["north", "south", "east"]

    for run_id in ("fork", "spawn", "forkserver", "executors"):
        if run_id == "executors":
            seen = host.run("in_executors", run_id=run_id)
        else:
            seen = host.run("in_pool", run_id=run_id, method=run_id)
        assert seen.value == [[name.upper(), name, 0, run_id] for name in names]
        assert seen.xcoms == {name: name for name in names}
        assert seen.log == ""
    assert host.run("in_program", keeps_environment=True).value == "WEST"
    assert "no handler is running" in host.run("in_program", keeps_environment=False).value
    for handler in ("terminate", "terminate_async"):
        seen = host.run(handler)
        assert (seen.value, seen.log) == ([-15] * 5, "")
    assert host.run("bare_fork").value == 3


def test_a_pool_that_outlives_its_try_serves_the_next_and_nobody_in_between(project, start_host):
    project.handlers("""
        import functools, multiprocessing, pathlib, time

        pool = functools.cache(lambda: multiprocessing.get_context("fork").Pool(1))

        def run_id():
            return get_current_context()["run_id"]

        def ask_later():
            while not pathlib.Path("go").exists():
                time.sleep(0.01)
            try:
                Variable.get("late")
            except RuntimeError as error:
                pathlib.Path("draft").write_text(str(error))
                pathlib.Path("draft").rename("error")

        @task_handler
        def work():
            return [pool().apply(run_id), bool(pool().apply_async(ask_later))]
    """)
    host = start_host().describe(isolation="shared")

    assert host.run("work", run_id="first").value[0] == "first"
    project.write("go", "")
    eventually((project.root / "error").exists)
    assert "has ended" in (project.root / "error").read_text()
    assert host.run("work", run_id="second").value[0] == "second"


def test_unseeded_generators_differ_between_tries_and_seeded_ones_do_not(project, start_host):
    project.handlers("""
        import copy, random, secrets
        import numpy as np

        class Dice(random.Random): ...

        saved = random.getstate()
        random.seed(1)
        random.setstate(saved)
        restored = random.Random()
        restored.setstate(random.Random(3).getstate())
        parent, sequence = np.random.default_rng(), np.random.SeedSequence()
        np.random.seed(4)
        LOOSE = [
            random, random.Random(), Dice(), copy.copy(random.Random()), random.Random(secrets.randbits(64)),
            parent, *parent.spawn(2), np.random.RandomState(), np.random.Generator(np.random.Philox()),
        ]
        FIXED = [
            random.Random(7), Dice("seed"), restored, np.random, np.random.default_rng(7), np.random.RandomState(7),
        ]

        @task_handler
        def draw() -> list[list[float]]:
            later = [parent.spawn(1)[0], np.random.default_rng(sequence)]
            return [[one.random() for one in group] for group in (LOOSE + later, FIXED)]
    """)
    project.handlers(
        """
        import numpy as np

        jumped, used = np.random.Generator(np.random.PCG64(1).jumped()), np.random.default_rng()
        OFFSET = used.random()

        @task_handler
        def doubtful() -> list[float]:
            return [jumped.random(), used.random(), OFFSET]
        """,
        "dags/other.py",
    )
    host = start_host().describe()

    (loose, fixed), (loose_again, fixed_again) = host.run("draw").value, host.run("draw").value
    first, second = host.run("doubtful").value, host.run("doubtful").value

    assert len({*loose, *loose_again}) == 2 * len(loose)
    assert fixed == fixed_again
    assert fixed[0] == random.Random(7).random()
    assert [one == other for one, other in zip(first, second, strict=True)] == [True, False, False]
    assert [notice.split("`")[1] for notice in host.description.notices] == ["handlers.py", "other.py"]


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_what_was_written_to_unclosed_files_is_saved_before_the_outcome(project, start_host, isolation):
    project.handlers("""
        import codecs, ctypes, gzip, zipfile

        kept = []

        @task_handler
        def write():
            ring = {"file": open("ring.txt", "w")}
            ring["self"] = ring
            kept.extend([open("plain.txt", "w"), codecs.getwriter("utf-8")(open("coded.txt", "wb"))])
            kept.append(gzip.open("packed.gz", "wt"))
            for file in (ring["file"], *kept):
                file.write("saved")
            kept.append(zipfile.ZipFile("packed.zip", "w"))
            kept[-1].writestr("member", "saved")
            ctypes.CDLL(None).printf(b"from C")
    """)

    seen = start_host().describe(isolation=isolation).run("write")

    assert (seen.value, seen.log) == (None, "from C")
    assert [(project.root / f"{name}.txt").read_text() for name in ("plain", "ring", "coded")] == ["saved"] * 3
    if isolation != "shared":
        assert gzip.decompress((project.root / "packed.gz").read_bytes()) == b"saved"
        with zipfile.ZipFile(project.root / "packed.zip") as archive:
            assert archive.read("member") == b"saved"


def test_a_try_fails_if_an_unclosed_file_cannot_be_saved(project, start_host):
    project.handlers("""
        import resource

        @task_handler
        def write():
            global file
            resource.setrlimit(resource.RLIMIT_FSIZE, (2, 2))
            file = open("big.txt", "w")
            file.write("too much")
    """)

    assert "could not be written: File too large" in start_host().describe().run("write").error


def test_what_a_try_leaves_running_gets_a_grace_and_cannot_change_its_outcome(project, start_host):
    project.handlers("""
        import atexit, multiprocessing, pathlib, threading, time
        from concurrent.futures import ThreadPoolExecutor

        @task_handler
        def brief(name: str):
            def finish():
                time.sleep(0.2)
                pathlib.Path(name).write_text(Variable.get(name))
            threading.Thread(target=finish).start()

        @task_handler
        def thread():
            atexit.register(print, "hooks ran")
            threading.Thread(target=threading.Event().wait, name="keep-alive").start()
            raise ValueError("the real error")

        @task_handler
        def process():
            multiprocessing.get_context("fork").Process(target=time.sleep, args=[600], name="helper").start()
            return 1

        @task_handler
        def executor():
            global pool
            pool = ThreadPoolExecutor(thread_name_prefix="stuck")
            pool.submit(threading.Event().wait)
            return 2
    """)
    forked, shared = start_host().describe(), start_host().describe(isolation="shared")

    with ThreadPoolExecutor(5) as threads:
        tries = [threads.submit(host.run, name) for host in (forked, shared) for name in ("thread", "process")]
        executor = forked.run("executor")
    for name, host in (("a", forked), ("b", shared)):
        assert host.run("brief", name=name).log == ""
        assert (project.root / name).read_text() == name.upper()

    for thread, process in (tries[:2], tries[2:]):
        assert thread.result().error == "ValueError: the real error"
        assert "the thread `keep-alive` was still running" in thread.result().log
        assert thread.result().pauses[-1] is True
        assert process.result().value == 1
        assert "the process `helper` was still running" in process.result().log
    assert "hooks ran" in tries[0].result().log
    assert executor.value == 2
    assert "`stuck_0`" in executor.log


def test_a_try_that_takes_too_much_memory_fails_naming_the_limit(project, start_host):
    project.handlers("""
        import mmap, os, time

        @task_handler
        def grow(in_child: bool):
            if in_child and (pid := os.fork()):
                os.waitpid(pid, 0)
            data = b"x" * 150 * 2**20
            time.sleep(600)

        @task_handler
        def modest():
            reserved, shared = mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE), b"x" * 30 * 2**20
            for _ in range(4):
                if not os.fork():
                    time.sleep(600)
            time.sleep(0.3)
            return "fits"
    """)
    host = start_host().describe(memory_limit_bytes=120 * 2**20)

    for in_child in (False, True):
        assert "over the limit `memory_limit` (120 MiB)" in host.run("grow", in_child=in_child).error
    assert host.run("modest").value == "fits"
