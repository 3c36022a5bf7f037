import threading
from concurrent.futures import ThreadPoolExecutor

from flipwatch.engine.store import write_evidence
from flipwatch.engine.trial.shared import SharedLaunches
from flipwatch.model.case import Case
from flipwatch.model.transcript import Transcript
from flipwatch.model.trial import Evidence, Grade, Observation, Trial, TrialKey
from flipwatch.sandbox import Secrets


class TwoLaunches:
    name = "batch"

    def observe(self, case_id, launch):
        launch("main", Case())
        self.play_ahead(launch)
        return Observation(outcome="whole")

    def play_ahead(self, launch):
        launch("control", Case())


def test_a_second_worker_plays_the_later_launch_meanwhile_and_each_is_played_once(tmp_path):
    both, played = threading.Barrier(2, timeout=60), []
    write_evidence(tmp_path, Evidence(transcripts=[Transcript()]), Secrets())

    def play(key, _):
        played.append(key.variant)
        both.wait()
        return Trial.of(key, outcome="pass", grades=[Grade(grader="ending", outcome="pass")])

    shared = SharedLaunches(tmp_path, contained=True)
    with ThreadPoolExecutor(2) as pool:
        keys = [TrialKey(case, "a", "", 0) for case in "wxyz"]
        trials = list(pool.map(lambda key: shared.trial(key, TwoLaunches(), play), keys))
    assert sorted(played) == ["control", "main"]
    assert {trial.verdict for trial in trials} == {"whole"}
