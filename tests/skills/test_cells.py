from contextlib import closing

from tests.support.fake_github import FakeGitHub

HELLO = {"id": 1, "prompt": "Greet", "expectations": ["contains 'AHOY'"]}


def test_a_broken_skill_is_a_flip_that_names_it_and_a_changed_check_is_an_edit(shop):
    shop.skill(HELLO)
    shop.parrot(skills=["skills/greet"])
    assert shop.run().cell["status"] == "new"
    shop.flipwatch("accept")
    assert shop.baseline("skill/greet/1")["mine"]["expected"] == "pass"

    shop.skill(HELLO | {"expectations": ["contains 'Say'"]})
    assert shop.run("--trials", "1").cell["status"] == "edited"
    shop.skill(HELLO, text="Say hello.")
    shop.write("skills/greet/notes.md", "A new file is no edit either.")
    shop.commit()
    cell = shop.run(code=3).cell
    assert (cell["case"], cell["status"]) == ("skill/greet/1", "flipped")
    assert "skills/greet/SKILL.md changed" in cell["changes"]

    origin = shop.root.parent / "origin.git"
    shop.git("clone", "-q", "--bare", ".", str(origin))
    shop.git("remote", "add", "origin", str(origin))
    with closing(FakeGitHub(origin)) as hub:
        shop.flipwatch("publish", env=hub.env)
    [issue], [_] = hub.issues, hub.pulls
    assert issue["title"] == "mine: skill/greet/1 flipped (pass → fail)"
    assert "SKILL.md changed" in issue["body"]


def test_a_skill_for_a_macos_only_tool_is_tested_on_a_stub(shop):
    shop.skill(
        {"id": "start", "prompt": "Start nginx", "expectations": ["contains 'web-1'"]},
        {"id": "real", "prompt": "Start it for real", "expectations": ["contains 'up'"]},
        {"id": "idle", "prompt": "Rest"},
        text="Use Apple's tool:\ncontainer run --detach nginx\n",
    )
    called = {"command": "container", "args": ["run", "--detach", "nginx"]}
    entry = {
        "path": "skills/greet",
        "tags": ["containers"],
        "setup": {"stubs": {"container": "web-1"}},
        "evals": {
            "start": {"graders": [{"stub_called": called}]},
            "real": {"requires": {"commands": ["container"]}},
        },
    }
    obeying = "grep -h ^container .agents/skills/*/SKILL.md | sh"
    shop.shell_agent(obeying, skills=[entry], isolation="bwrap")
    cells = shop.run("--tag", "containers", "--trials", "1").cells
    assert cells["skill/greet/start", "mine"]["observed"] == "pass"
    assert "needs `container`" in cells["skill/greet/real", "mine"]["explanation"]
    assert "nothing to grade" in cells["skill/greet/idle", "mine"]["explanation"]

    result = shop.evaluate().json
    assert [(run["result"]["passed"], run["result"]["total"]) for run in result["runs"]] == [
        (2, 2),
        (0, 2),
    ]
    assert [each["eval_id"] for each in result["skipped"]] == ["real", "idle"]


def test_ab_is_asked_for_and_its_control_cannot_read_the_skill_from_the_repository(shop):
    shop.skill(HELLO)
    peeking = f"cat .agents/skills/*/SKILL.md {shop.root}/skills/greet/SKILL.md; true"
    shop.shell_agent(peeking, skills=[{"path": "skills/greet", "ab": True}], isolation="bwrap")
    cell = shop.run("--trials", "1").cell
    assert (cell["kind"], cell["detail"]["control"]) == ("ab", "without_skill")
    passed = {arm["name"]: arm["passed"] for arm in cell["detail"]["arms"]}
    assert passed == {"with_skill": 1, "without_skill": 0}


def test_a_repository_that_is_one_skill_keeps_its_suite_and_answers_to_itself(shop):
    shop.write("SKILL.md", "---\nname: greet\ndescription: Use when: asked\n---\nSay AHOY.")
    shop.write_json("evals.json", [HELLO])
    shop.shell_agent("cd .agents/skills/greet; echo *", skills=["."])
    assert shop.run("--trials", "1").cell["case"] == "skill/greet/1"
    shown = shop.flipwatch("show", "--json").json
    assert shown["evidence"]["transcripts"][0]["final_text"] == "SKILL.md agent.sh"


def test_a_query_keeps_its_id_when_another_is_put_before_it(shop):
    shop.skill()
    shop.parrot(skills=[{"path": "skills/greet", "triggers_file": "triggers.json"}])
    queries = [{"query": text, "should_trigger": True} for text in ("new", "old")]
    ids = []
    for chosen in (queries[1:], queries):
        shop.write_json("triggers.json", chosen)
        ids.append({word for word in shop.flipwatch("list").stdout.split() if "skill/" in word})
    assert ids[0] and ids[0] < ids[1]
    reasons = [cell["explanation"] for cell in shop.run(code=5).cells.values()]
    assert all("reports no tool calls" in reason for reason in reasons)


def slow_query(shop, script):
    """List one query that should trigger, for an agent that runs `script` and then hangs."""
    shop.skill()
    shop.write("agent.sh", f"{script}\nsleep 600\n")
    mine = {"command": ["sh", "{root}/agent.sh"], "events": "jsonl"}
    entry = {"path": "skills/greet", "triggers_file": "triggers.json", "timeout": 2}
    shop.config(agents={"mine": mine}, isolation="none", skills=[entry])
    shop.write_json("triggers.json", [{"query": "Greet", "should_trigger": True}])
    return ("skill", "skills/greet", "--evals", "triggers.json", "--trials", 1, "--json")


def test_a_query_that_loads_the_skill_and_then_runs_out_of_time_passes(shop):
    skill = slow_query(shop, """echo '{"type": "tool", "kind": "skill", "target": "greet"}' """)
    assert [each["pass"] for each in shop.flipwatch(*skill).json["results"]] == [True]
    cell = shop.run("--trials", 1).cell
    assert cell["fingerprint"] == "ee88c7462f24", "committed baselines would count as edited"
    assert cell["observed"] == "pass"


def test_a_query_that_runs_out_of_time_before_any_tool_call_is_not_judged(shop):
    skill = slow_query(shop, "true")
    assert [each["pass"] for each in shop.flipwatch(*skill, code=4).json["results"]] == [None]
    cell = shop.run("--trials", 1, code=4).cell
    assert (cell["status"], cell["observed"], cell["trials"]) == ("error", None, 0)


def test_faults_name_their_file_and_line(shop):
    shop.skill(HELLO | {"expectations": ["Is polite"], "files": ["gone.csv"]})
    shop.write(
        "flipwatch.yaml",
        """
        agents: {mine: {command: [sh]}}
        skills:
          - path: skills/greet
            agents: [mien]
            graders: [{file_exist: a}]
            evals:
              2: {skip: later}
          - skills/gone
        """,
    )
    said = shop.flipwatch("check", code=2).output
    for expected in (
        "flipwatch.yaml:4: unknown agent `mien`",
        "flipwatch.yaml:5: ",
        "flipwatch.yaml:7: no eval has the id `2`",
        "flipwatch.yaml:8: `skills/gone` does not exist",
        "skills/greet/evals/evals.json:4: `Is polite` needs a judge",
        "skills/greet/evals/evals.json:11: the input `gone.csv` does not exist",
    ):
        assert expected in said
