import threading
import tracemalloc

import pytest

from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Command, leftovers, output, process
from tests.support.sandbox import KEY, eventually, ok, running, sh, unique_sleep


def family(sleep):
    """A child, a daemon, and a daemon that has also dropped its environment."""
    daemon = f"setsid sh -c 'echo >> up; exec {sleep}' >/dev/null 2>&1 &"
    wait = "until [ $(wc -l < up) = 2 ]; do sleep 0.01; done"
    return f": > up; {sleep} & ({daemon}); (env -i {daemon}); {wait}"


def test_only_allowed_variables_reach_a_command(start, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ghs_leak")
    monkeypatch.setenv("GIT_DIR", "/nowhere/ghs_leak")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2-long@proxy.invalid")
    for isolation in ("none", "bwrap"):
        box = start(isolation).create(Setup())
        seen = ok(box, "env", env={"MODE": "fast"}).splitlines()
        assert "ghs_leak" not in str(seen)
        assert {"TZ=Asia/Tokyo", "MODE=fast", f"HOME={box.home}"} <= set(seen)
        assert "HTTPS_PROXY=http://me:***@proxy.invalid" in seen
        offline = ok(box, "echo $HTTPS_PROXY", network=False).strip()
        assert offline == ("http://127.0.0.1:9" if isolation == "none" else "")


def test_stdin_is_closed_unless_given(box):
    assert ok(box, "cat") == ""
    assert ok(box, "wc -c", stdin=b"x" * 300_000).strip() == "300000"


def test_endings_read_the_same_inside_and_outside(box):
    assert sh(box, "exit 7").exit_code == 7
    assert sh(box, "kill -9 $$").exit_code == 137
    with pytest.raises(NotJudged, match="`no-such-agent` is not on PATH") as raised:
        box.run(Command(["no-such-agent"], timeout=5))
    assert raised.value.error.kind is ErrorKind.NOT_INSTALLED


def test_daemons_die_with_a_command_that_exits(box):
    sleep = unique_sleep()
    assert ok(box, f"{family(sleep)}; echo done") == "done\n"
    eventually(lambda: not running(sleep), seconds=2)


def test_daemons_die_where_there_is_no_proc(plain, monkeypatch):
    def missing():
        raise FileNotFoundError

    monkeypatch.setattr(leftovers, "_newest_pid", missing)
    monkeypatch.delattr("os.pidfd_open")
    sleep = unique_sleep()
    ok(plain, family(sleep))
    assert not running(sleep)


def test_a_timeout_ends_the_tree_and_keeps_the_output(box):
    sleep = unique_sleep()
    done = sh(box, f"trap '' TERM; echo so far; {family(sleep)}; {sleep}", timeout=0.7)
    assert (done.timed_out, done.exit_code, done.stdout) == (True, None, "so far\n")
    eventually(lambda: not running(sleep), seconds=2)


def test_a_stop_ends_the_tree_and_all_later_commands(sandboxes, box):
    sleep = unique_sleep()

    def stop_when_up():
        eventually(lambda: len(running(sleep)) == 4)
        sandboxes.stop.set()

    threading.Thread(target=stop_when_up).start()
    for _ in range(2):
        with pytest.raises(Cancelled):
            sh(box, f"{family(sleep)}; {sleep}")
    eventually(lambda: not running(sleep), seconds=2)
    assert sandboxes.stop.wait(60)


def test_one_trial_ending_spares_its_neighbour(start):
    sandboxes = start()
    first, second = sandboxes.create(Setup()), sandboxes.create(Setup())
    wait = "touch {}; until [ -e {} ]; do sleep 0.01; done"
    early = threading.Thread(target=ok, args=(first, wait.format("up", second.work / "up")))
    early.start()
    eventually((first.work / "up").exists)
    assert ok(second, "touch up; sleep 0.3; echo alive") == "alive\n"
    early.join()


def test_a_lingering_command_is_ended_but_not_timed_out(box, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    done = sh(box, "echo end; sleep 100", on_line=lambda line: line == "end")
    assert (done.lingered, done.timed_out, done.stdout) == (True, False, "end\n")


def test_work_after_a_final_event_calls_the_grace_off(plain, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.05)
    script = "printf 'end\\nmore\\n'; sleep 100"
    assert sh(plain, script, timeout=0.4, on_line=lambda line: line == "end").timed_out
    assert sh(plain, script, on_line={"end": True}.get).lingered


def test_stderr_can_end_a_command_while_stdout_goes_on(plain, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    script = "echo 401 >&2; while sleep 0.02; do echo retrying; done"
    assert sh(plain, script, on_line=lambda _: False, on_stderr=lambda line: line == "401").lingered


@pytest.mark.parametrize("flood", ["cat /dev/zero", "yes"])
def test_a_flood_is_cut_in_the_middle_and_costs_little_memory(plain, tmp_path, flood):
    last = [None]

    def on_line(line):
        last[0] = line

    script = f"echo first; {flood} | head -c 200000000; echo; echo last"
    tracemalloc.start()
    done = sh(plain, script, on_line=on_line, log=tmp_path / "log/out.log")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20
    assert done.truncated and last == ["last"]
    assert done.stdout.startswith("first\n") and done.stdout.endswith("\nlast\n")
    assert "[flipwatch: truncated, 197," in done.stdout
    assert (tmp_path / "log/out.log").read_text() == done.stdout


def test_an_event_of_several_megabytes_arrives_whole(plain):
    lines = []
    size = output.LONGEST_LINE // 2
    ok(plain, f"head -c {size} /dev/zero; printf '\\r\\n\\nend'", on_line=lines.append)
    assert [len(line) for line in lines] == [size, 0, 3]


def test_a_command_can_be_talked_to_and_its_answers_are_masked(box):
    script = 'while read line; do echo "got $line"; done; echo over'
    with box.start(Command(["sh", "-c", script], timeout=60, interactive=True)) as running:
        lines = running.output()
        running.send(b"one\n")
        assert next(lines) == "got one"
        running.send(f"{KEY}\n".encode())
        assert next(lines) == "got ***"
        done = running.wait()
    assert (done.exit_code, list(lines)) == (0, ["over"])


def test_sending_more_than_a_pipe_holds_blocks_neither_side(box):
    with box.start(Command(["cat"], timeout=60, interactive=True)) as running:
        running.send(b"x\n" * 300_000)
        assert running.wait().stdout == "x\n" * 300_000


def test_a_command_that_never_listens_still_meets_its_deadline(box):
    with box.start(Command(["sleep", "60"], timeout=0.3, interactive=True)) as running:
        running.send(b"x" * 1_000_000)
        assert list(running.output()) == []
        assert running.wait().timed_out
