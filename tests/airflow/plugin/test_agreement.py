"""How the stubs of a run agree on one commit of a handler bundle."""

from textwrap import dedent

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
