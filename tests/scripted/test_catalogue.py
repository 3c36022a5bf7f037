from pathlib import Path

from flipwatch.suite import fingerprint, load_suite

ROOT = Path(__file__).parents[2]


def test_every_probe_of_the_catalogue_has_a_measured_baseline_for_the_case_as_it_stands():
    suite = load_suite(ROOT)
    probes = [case for case in suite.cases.values() if str(case.path).startswith("cases/probes/")]
    cells = [(case, agent) for case in probes for agent in suite.agents_for(case)]
    unbacked = []
    for case, agent in cells:
        baseline = suite.baselines.get(case.id, {}).get(agent)
        current = fingerprint(suite, case.for_cli(suite.agents[agent].cli))
        if not baseline or baseline.fingerprint != current or baseline.trials < 2:
            unbacked.append(f"{case.id} on {agent}")
    assert cells
    assert unbacked == []
