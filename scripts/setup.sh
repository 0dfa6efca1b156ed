#!/bin/sh
# Installs the dependencies: `setup.sh system` for nftables and libgomp, `setup.sh venv` for uv and .venv,
# `setup.sh browser` for Chromium, and `setup.sh java` for the tests on Spark.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:/usr/sbin:/sbin"

has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"
    elif has sudo; then sudo "$@"
    else echo "Ask an administrator to run: $*" >&2; exit 1
    fi
}

# The arguments are one package's names on Debian, Fedora, Arch and SUSE.
install() {
    echo "setup: installing $1" >&2
    if has apt-get; then as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$1"
    elif has dnf; then as_root dnf install -q -y "$2"
    elif has pacman; then as_root pacman -S --needed --noconfirm "$3"
    elif has zypper; then as_root zypper --non-interactive install "$4"
    else echo "Install $1 with your package manager, then try again." >&2; exit 1
    fi >&2
}

system() {
    [ "$(uname -s)" = Linux ] || return 0
    has nft || install nftables nftables nftables nftables
    ldconfig -p | grep -q 'libgomp\.so\.1' || install libgomp1 libgomp gcc-libs libgomp1
}

# Chromium is used to test the report's pages.
browser() {
    if [ "$(uname -s)" != Linux ] || grep -qs '^ID=ubuntu' /etc/os-release; then
        # Ubuntu's package is a snap, which cannot read the tests' pages in /tmp.
        has google-chrome || .venv/bin/playwright install chromium >&2
    else
        has chromium || has chromium-browser || install chromium chromium chromium chromium
    fi
}

java() {
    [ "$(uname -s)" != Linux ] || env java -version >/dev/null 2>&1 ||
        install default-jre-headless java-latest-openjdk-headless jre-openjdk-headless java-25-openjdk-headless
}

venv() {
    uv=uv
    if ! has uv; then
        uv=.tools/uv/bin/uv
        if [ ! -x $uv ]; then
            echo "setup: installing uv into .tools" >&2
            python3 -m pip --version >/dev/null 2>&1 || install python3-pip python3-pip python-pip python3-pip
            rm -rf .tools/uv.partial .tools/uv
            PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --target .tools/uv.partial uv >&2
            mv .tools/uv.partial .tools/uv
        fi
    fi
    echo "setup: installing windthrow into .venv" >&2
    export UV_SYSTEM_CERTS="${UV_SYSTEM_CERTS:-1}"
    python=$(cat .python-version)
    [ -x ".venv/bin/python$python" ] || $uv venv --quiet --clear --python "$python" .venv
    $uv pip install --quiet --compile-bytecode --python .venv --requirements requirements.lock --editable .
    touch .venv/.ready
}

"$1"
