import base64
import json
import re
from random import Random
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.model.setup import Setup
from flipwatch.sandbox import Secrets
from flipwatch.sandbox import output as masking
from flipwatch.sandbox.secrets import mask_message
from tests.support.decorations import decorated, new_secret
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


@pytest.mark.parametrize("seed", range(8))
def test_no_decoration_gets_a_secret_past_the_masker(seed):
    random = Random(seed)
    for _ in range(100):
        secret = new_secret(random)
        secrets, inside = Secrets([secret]), decorated(random, secret)
        codec = random.choice(("utf-8", "utf-8", "utf-16-le", "utf-16-be"))
        if not inside.isascii():
            codec = "utf-8"
        data = f"<1 é> {inside} <2 é>".encode(codec)
        assert secrets.mask_bytes(data).decode(codec) == "<1 é> *** <2 é>", inside
        assert len(secrets.mask_bytes(data, keep_length=True)) == len(data)


@pytest.mark.parametrize("seed", range(4))
def test_a_decorated_secret_in_an_event_leaves_valid_json(seed):
    random = Random(seed)
    for _ in range(50):
        secret = new_secret(random)
        event = {"a": f'\\"\n{decorated(random, secret)}\n\\"', "b": 1}
        masked = json.loads(Secrets([secret]).mask(json.dumps(event)))
        assert masked["b"] == 1 and masked["a"].count("***") == 1
        assert masked["a"].startswith('\\"\n') and masked["a"].endswith('\n\\"')


@pytest.mark.parametrize("width", [1, 3, 10, 40])
def test_a_wrapped_secret_that_comes_a_line_at_a_time_is_masked(width):
    lines, text = [], f"key={KEY};"
    splitter = masking.LineSplitter(Secrets([KEY]), lines.append)
    for at in range(0, len(text), width):
        splitter.feed(f"\x1b[1m{text[at : at + width]}\n".encode())
    splitter.close()
    said = "".join(lines).replace("\x1b[1m", "")
    assert said.replace("***", "") in [f"key={KEY[:count]};" for count in range(4)]


def test_a_line_waits_only_while_it_may_hold_the_start_of_a_secret():
    lines = []
    splitter = masking.LineSplitter(Secrets([KEY]), lines.append)
    splitter.feed(f"one\ntwo {KEY[:8]}\n".encode())
    assert lines == ["one"]
    splitter.feed(b"three\n")
    assert (lines, splitter.lost_lines) == (["one", f"two {KEY[:8]}", "three"], False)


@pytest.mark.parametrize("shift", [0, 7, 20, 45])
def test_a_flood_of_coloured_wrapped_secrets_leaves_no_piece_at_any_cut(monkeypatch, shift):
    monkeypatch.setattr(masking, "KEPT_BYTES", 100_000 + shift)
    monkeypatch.setattr(masking, "MOST_EVENT_BYTES", 200_000)
    secret, lines = new_secret(Random(3)), []
    one = "\x1b[31m\n".join(secret[at : at + 5] for at in range(0, len(secret), 5))
    data = f"{one} .\n".encode() * (500_000 // len(one))
    capture = masking.OutputBuffer(Secrets([secret]))
    splitter = masking.LineSplitter(Secrets([secret]), lines.append)
    for at in range(0, len(data), 4099):
        capture.feed(data[at : at + 4099])
        splitter.feed(data[at : at + 4099])
    splitter.close()
    head, _, tail = re.split(rb"(\[flipwatch: .*\])", capture.take())
    assert set(head + tail) == set("\n".join(lines).encode()) == set(b"* .\n")
    assert capture.truncated and splitter.lost_lines


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("secret", ["pässwörd-1", "пароль-дня", "密码密码密码"])
def test_a_secret_beyond_ascii_is_masked_in_utf16(secret, codec):
    masked = Secrets([secret]).mask_bytes(f"one {secret} two".encode(codec)).decode(codec)
    assert masked.startswith("one") and masked.endswith("two")
    assert not set(masked[3:-3]) & set(secret)


def test_a_secret_that_looks_like_an_escape_is_found_too():
    secrets = Secrets([r"ab%41\n&lt;cd", "41bcdefg", "two words"])
    assert secrets.mask(r"ab%4\u001b[0m1\\n&lt;cd") == "***"
    assert secrets.mask("100%41bc\x1b[0mdefg, two\n  words") == "100%***, ***"


def test_text_without_a_secret_is_left_as_it_is():
    text = "\x1b[1mlet me in\x1b[0m \\u0041 %41 &amp; &nosuch; \\ud800 &#9999999; \ud800\r\n"
    assert Secrets(["letmein"]).mask(text) == text


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://me:horse%40battery@host/v1", "http://me:***@host/v1"),
        ("http://me:horse/b@ttery@host", "http://me:***@host"),
        ("http://me:abc@host", "http://***host"),
        ("https://token0123456789abc@host/a", "https://***@host/a"),
        (
            "http://h/v1?api-version=2024-10-21&api_key=abcde1",
            "http://h/v1?api-version=2024-10-21&api_key=***",
        ),
        ("http://localhost:8000/models/a@latest", "http://localhost:8000/models/a@latest"),
        ("ssh://deploy@host/repo", "ssh://deploy@host/repo"),
    ],
)
def test_only_the_secret_parts_of_a_url_are_masked(url, shown):
    assert mask_message(f"no reply from {url} in 3 s") == f"no reply from {shown} in 3 s"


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
