#!/bin/sh
# Installs Debian's Chromium, in which the tests open the HTML report.
set -eu

if ! command -v apt-get >/dev/null; then
  echo "the tests need a browser: install Chromium, as \`chromium\` on PATH" >&2
  exit 1
fi
if [ "$(id -u)" = 0 ]; then set -- env; else set -- sudo env; fi
"$@" apt-get update -qq
"$@" DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
  chromium fonts-dejavu-core >/dev/null
