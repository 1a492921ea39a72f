# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
# shellcheck disable=SC2034
target=${CARGO_TARGET_DIR:-$PWD/target}
tools=$target/tools

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"
  elif have sudo; then sudo "$@"
  else die "this needs root, and there is no sudo: $*"
  fi
}

# install_packages WHAT APT DNF PACMAN BREW: the package names are space-separated lists.
install_packages() {
  local what=$1 names command
  if have apt-get; then names=$2 command=(as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends)
  elif have dnf; then names=$3 command=(as_root dnf install -y)
  elif have pacman; then names=$4 command=(as_root pacman -S --needed --noconfirm)
  elif have brew; then names=$5 command=(brew install)
  else die "$what is missing; install it and run this again"
  fi
  say "$what is missing. Installing the system package: $names"
  if have apt-get; then as_root apt-get update -q; fi
  # shellcheck disable=SC2086
  "${command[@]}" $names
}

need_toolchain() {
  have cargo || die "Rust is missing; install it from https://rustup.rs"
  have cc || install_packages "A C compiler" "gcc libc6-dev" gcc gcc gcc
  have make || install_packages make make make make make
}

installed_initdb() {
  local initdb
  for initdb in "${FIRSTCALL_POSTGRES_BIN:-/nonexistent}/initdb" /usr/lib/postgresql*/bin/initdb \
    /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb \
    /opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb; do
    [ -x "$initdb" ] && echo "$initdb" && return
  done
  return 1
}

need_postgres() {
  have initdb || installed_initdb >/dev/null ||
    install_packages Postgres postgresql postgresql-server postgresql postgresql@17
}

# need_python_tools PACKAGE...: from PyPI, into an environment of our own that is put first on PATH.
need_python_tools() {
  if [ ! -x "$tools/python/bin/pip" ]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages Python python3-venv python3 python python
    python3 -m venv "$tools/python"
  fi
  if ! "$tools/python/bin/pip" install --quiet --no-index "$@" 2>/dev/null; then
    say "Installing $* into $tools/python"
    "$tools/python/bin/pip" install --quiet "$@"
  fi
  PATH=$tools/python/bin:$PATH
}

# start_server BINARY ARGUMENT...: sets server_pid and server_url. The server uses its private
# database, whatever the environment names, and stops when the script ends. If server_log is set,
# the log goes to that file.
start_server() {
  local output
  output=$(mktemp)
  {
    [ -z "${server_log:-}" ] || exec 2>"$server_log"
    exec env -u DATABASE_URL -u DATABASE_READ_URL "$@"
  } >"$output" &
  server_pid=$!
  trap stop_server EXIT
  until server_url=$(sed -n 's/^Listening on //p' "$output") && [ -n "$server_url" ]; do
    if ! kill -0 "$server_pid" 2>/dev/null; then
      cat "$output" ${server_log:+"$server_log"} >&2
      rm "$output"
      die "the server did not start"
    fi
    sleep 0.1
  done
  rm "$output"
}

stop_server() {
  kill "$server_pid" 2>/dev/null || true
  wait "$server_pid" 2>/dev/null || true
}
