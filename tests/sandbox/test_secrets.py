import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.model.case import Setup
from flipwatch.sandbox import Secrets
from flipwatch.sandbox import output as masking
from tests.support.sandbox import KEY, ok

visible = st.characters(exclude_categories=("C", "Z"), exclude_characters="*")


@given(st.text(visible, min_size=8, max_size=40))
def test_escaped_forms_are_masked(secret):
    secrets = Secrets([secret])
    once = json.dumps(secret)[1:-1]
    for form in (secret, once, json.dumps(once)[1:-1], quote(secret), quote_plus(secret)):
        assert secrets.mask(f" {form} ") == " *** "


@given(st.binary(max_size=80), st.binary(max_size=5))
def test_base64_is_masked_at_any_alignment_and_when_wrapped(before, after):
    data = before + KEY.encode() + after
    wrapped = base64.encodebytes(data).decode()
    for text in (base64.urlsafe_b64encode(data).decode(), wrapped, json.dumps(wrapped)):
        masked = Secrets([KEY]).mask(text)
        assert "***" in masked
        assert len(masked) <= len(text) - len(KEY) * 4 // 3 + 5


@given(st.lists(st.integers(1, 60), min_size=1))
def test_a_secret_split_across_reads_is_masked(sizes):
    data, lines = f"a {KEY}\r\n{KEY} b".encode(), []
    capture, splitter = (
        masking.OutputBuffer(Secrets([KEY])),
        masking.LineSplitter(Secrets([KEY]), lines.append),
    )
    for size in [*sizes, len(data)]:
        capture.feed(data[:size])
        splitter.feed(data[:size])
        data = data[size:]
    splitter.close()
    assert (capture.take(), lines) == (b"a ***\r\n*** b", ["a ***", "*** b"])


@pytest.mark.parametrize("shift", [1, 30, 100, 250, 300])
def test_no_half_of_a_secret_survives_a_cut(shift):
    capture = masking.OutputBuffer(Secrets([KEY]))
    filler = b"." * (masking.KEPT_BYTES - shift)
    capture.feed(filler + KEY.encode() + b"." * 5000 + KEY.encode() + filler)
    head, _, tail = capture.take().split(b"\n")
    assert set(head + tail) <= set(b".*")


def test_short_values_are_left_alone_and_each_line_of_a_long_one_is_masked():
    secrets = Secrets(["", "true", "first-line-of-the-key\nsecond-line-of-the-key"])
    assert secrets.mask("true second-line-of-the-key") == "true ***"


def test_nothing_stored_or_returned_holds_the_secret(start, tmp_path):
    name_key = "name-safe-secret-123"
    sandboxes = start("bwrap")
    sandboxes.secrets.add(name_key)
    box = sandboxes.create(Setup(stubs={"gh": ""}))
    evidence, lines = tmp_path / "evidence", []
    script = """
        echo $K; echo $K >&2; echo $K > f; echo $K | base64 > g; touch $N ../$N /opt/$N /tmp/$N
        ln -s $K link; gh $K; git checkout -qb $N; git add -A; git commit -qm "Use $K"; touch x$N
    """
    env = {"K": KEY, "N": name_key}
    said = ok(box, script, env=env, log=evidence / "out.log", on_line=lines.append)
    after = box.capture(evidence)
    stored = [(str(p), p.is_file() and p.read_bytes()) for p in evidence.rglob("*")]
    everything = repr([said, lines, after, stored, box.read("f"), box.read("f", limit=30)])
    for part in (KEY[:20], name_key, base64.b64encode(KEY.encode())[:20].decode()):
        assert part not in everything
    assert after.after.git.commits[0].message == "Use ***"
    assert after.stub_calls[0].args == ["***"]
    assert (evidence / "out.stderr").read_text() == (evidence / "files/f").read_text() == "***\n"
