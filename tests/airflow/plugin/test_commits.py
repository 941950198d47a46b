"""How a node chooses the commit of a handler bundle, and how a run's stubs agree on one."""

import json
from textwrap import dedent

from tests.repositories import Repository

HANDLER = "from handler_sdk import task_handler\n@task_handler\ndef {name}(): ...\n"

STEPS = """
    import json, os, pathlib
    from coordinator.airflow.plugin.commits import Commits
    from coordinator.airflow.plugin.settings import Deployment

    trace = pathlib.Path("git.trace").absolute()
    os.environ["GIT_TRACE"] = str(trace)
    results = []
    for commit in json.loads(pathlib.Path("steps.json").read_text()):
        if commit:
            pathlib.Path("remote/.git/refs/heads/main").write_text(commit + "\\n")
        else:
            os.rename("remote", "away")
        trace.write_text("")
        commits = Commits("handlers", Deployment(), print)
        choice = commits.choose(0)
        assert commits.folder(choice.version).path.is_dir()
        lines = trace.read_text().splitlines()
        results.append([*choice, sum("built-in: git upload-pack" in line and "/remote" in line for line in lines)])
    pathlib.Path("results.json").write_text(json.dumps(results))
"""


def test_the_newest_commit_is_used_unless_it_is_broken_or_cannot_be_fetched(install):
    stock = install()
    remote = Repository(stock.root / "remote")
    first = remote.commit({"a.py": HANDLER.format(name="a"), "b.py": HANDLER.format(name="b")})
    broken = remote.commit({"a.py": HANDLER.format(name="a") + "syntax error"})
    new_fault = remote.commit({"a.py": HANDLER.format(name="a"), "c.py": HANDLER.format(name="c") + "1 / 0"})
    removal = remote.commit({"b.py": ""})
    stock.set("dag_processor", dag_bundle_config_list=[remote.entry("handlers")])
    stock.write("steps.json", json.dumps([first, first, broken, new_fault, removal, None]))
    stock.script(STEPS)
    versions, fallbacks, contacts = zip(*json.loads((stock.root / "results.json").read_text()), strict=True)

    assert versions == (first, first, first, new_fault, removal, removal)
    assert [bool(fallback) for fallback in fallbacks] == [False, False, True, False, False, True]
    assert fallbacks[2].startswith(f"commit {broken[:12]} of the bundle `handlers` cannot be built or loaded")
    assert "error[import-failed]" in fallbacks[2]
    assert f"cannot be fetched, so its last good commit, {removal[:12]}, is used" in fallbacks[5]
    assert contacts[:5] == (1, 1, 1, 1, 1)
    assert (stock.root / "storage/handlers/bare").is_dir(), "an outage must not cost the node its copy"
    assert not (stock.root / "storage/handlers/tracking_repo").exists(), "that checkout is the Dag processor's"


AGREEMENT = """
    import random, threading, time
    from coordinator.airflow.plugin import run_version

    run_version._PAUSE_SECONDS, run_version._AGREEMENT_SECONDS = 0.001, 600

    class Board:
        \"""Each stub's XComs are read or written one at a time, after a delay, as through Airflow's API.\"""

        def __init__(self, own, proposed, decided, delays):
            self.own, self.proposed, self.decided, self.delays = own, proposed, decided, delays

        def read(self, values):
            for stub in range(len(values)):
                time.sleep(self.delays.random() / 1000)
                if values[stub]:
                    yield values[stub]

        def propose(self, version):
            time.sleep(self.delays.random() / 300)
            self.proposed[self.own] = version

        def proposals(self):
            return set(self.read(self.proposed))

        def decision(self):
            return next(self.read(self.decided), None)

    for seed in range(60):
        proposed, decided = [None] * 4, [None] * 4

        def stub(own):
            delays = random.Random(f"{seed} {own}")
            board = Board(own, proposed, decided, delays)
            decided[own] = board.decision() or run_version.agree(board, delays.choice("abc"))

        threads = [threading.Thread(target=stub, args=[own]) for own in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        assert len(set(decided)) == 1 and decided[0], (seed, decided)
"""


def test_stubs_that_start_together_and_prefer_different_commits_agree_on_one(install):
    install().script(dedent(AGREEMENT))
