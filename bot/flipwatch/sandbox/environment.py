"""The few variables that a sandboxed command inherits."""

import os
import sys
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

CERTIFICATE_VARIABLES = (
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)
_GENERAL = ("PATH", "LANG", "LANGUAGE", "TZ", "USER", "LOGNAME")
_TOOLCHAIN = ("LD_LIBRARY_PATH", "PYENV_ROOT", "PYENV_VERSION", "DEVELOPER_DIR")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_NO_PROXY = ("NO_PROXY", "no_proxy")

# Uncontained, nothing can cut the network, but most programs will try this dead port and give up.
DEAD_PROXY = {
    **dict.fromkeys(_PROXIES, "http://127.0.0.1:9"),
    **dict.fromkeys(_NO_PROXY, "127.0.0.1,localhost,::1"),
}


def allowed_variables() -> dict[str, str]:
    names = {*_GENERAL, *_TOOLCHAIN, *CERTIFICATE_VARIABLES}
    return {
        "PATH": os.defpath,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TERM": "dumb",
        "SHELL": "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh",
        # The machine's git configuration may hold a credential helper.
        "GIT_CONFIG_NOSYSTEM": "1",
        **{name: text for name, text in os.environ.items() if name in names or name[:3] == "LC_"},
    }


def proxy_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in (*_PROXIES, *_NO_PROXY) if name in os.environ}


def proxy_passwords(proxies: Mapping[str, str]) -> Iterator[str]:
    for url in proxies.values():
        login = url.split("://")[-1].rpartition("@")[0]
        if password := login.partition(":")[2]:
            yield from (password, unquote(password))
