"""Ways to decorate a secret, such that a reader could still make it out."""

import html
import json
import re
import string
from urllib.parse import quote

CODES = (
    *("\x1b[01;31m\x1b[K", "\x1b[m", "\x1b[38;2;255;0;128m", "\x1b[?25l", "\x1b(B", "\x1b7"),
    *("\x1b]8;;file:///a\x1b\\", "\x1b]0;title\a", "\x9b1m", "\u200b", "\ufeff", "\r", "\r\n"),
)


def new_secret(random):
    middle = random.choices(
        string.ascii_letters + string.digits + "+/=-_", k=random.randint(16, 60)
    )
    return f"sk{''.join(middle)}Z"


def _some(random, text, change):
    rate = random.choice((0.05, 0.3))
    inside = (change(each) if random.random() < rate else each for each in text[1:-1])
    return text[0] + "".join(inside) + text[-1]


def coloured(random, text):
    return _some(random, text, lambda each: each + random.choice(CODES))


def overstruck(random, text):
    def struck(each):
        return each if each.isspace() else f"{random.choice((each, '_'))}\b{each}"

    return _some(random, text, struck)


def folded(random, text):
    width, gap = random.randint(3, 40), random.choice(("\n", "\r\n", "\n    "))
    return gap.join(text[at : at + width] for at in range(0, len(text), width))


def in_json(random, text):
    return "".join(
        f"\\u{ord(each):04X}" if random.random() < 0.1 else json.dumps(each)[1:-1] for each in text
    )


def in_python(_, text):
    return repr(text.encode())[2:-1]


def in_a_url(random, text):
    return "".join(
        f"%{ord(each):02x}" if each.isascii() and random.random() < 0.1 else quote(each, safe="")
        for each in text
    )


def in_html(random, text):
    def entity(each):
        named = {"+": "&plus;", "/": "&sol;", "=": "&equals;"}
        return named.get(each) or random.choice(("&#{};", "&#x{:X};")).format(ord(each))

    return "".join(entity(each) if random.random() < 0.1 else html.escape(each) for each in text)


def decorated(random, secret):
    """Shown by one program, escaped by up to two more, and perhaps wrapped at any point."""
    steps = random.choice(([], [coloured], [coloured], [overstruck]))
    steps += random.choices((in_json, in_python, in_a_url, in_html), k=random.randint(0, 2))
    if random.random() < 0.5:
        steps.insert(random.randint(0, len(steps)), folded)
    for step in steps:
        secret = step(random, secret)
    return secret


def shows(data, secret):
    """Whether a piece of the secret is in the bytes, once colour and all but letters are gone."""
    plain = re.sub(rb"(\x1b|\\u001b)\[[\d;]*[mK]|\\u00..|\\[rn]|%..", b"", data.replace(b"\0", b""))
    letters, wanted = (re.sub(rb"[^A-Za-z]", b"", each) for each in (plain, secret.encode()))
    return any(wanted[at : at + 8] in letters for at in range(len(wanted) - 7))
