#!/bin/sh
# Installs what the tests need on Debian, and runs every check.
set -eu
cd "$(dirname "$0")/.."

packages="linux-source-6.12 linux-source-6.1 build-essential flex bison bc libelf-dev libssl-dev
gcc-aarch64-linux-gnu clang lld llvm clang-22 lld-22 llvm-22 git procps shellcheck xz-utils
pre-commit python3-venv python3-jsonschema picosat chromium slurmctld slurmd slurm-client munge"

install_tools() {
	missing=
	for package in $packages; do
		dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
	done
	if [ -n "$missing" ]; then
		sudo=
		[ "$(id -u)" = 0 ] || sudo=sudo
		$sudo apt-get update -qq
		# shellcheck disable=SC2086 # a list of words
		$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
	fi

	# Debian's b4 is older than `b4 prep --check`.
	if [ ! -x target/b4/bin/b4 ]; then
		/usr/bin/python3 -m venv target/b4
		target/b4/bin/pip install --quiet 'b4>=0.14'
	fi
}

# The packages arrive while cargo works. It needs only a C compiler.
mkdir -p target
installing=
if command -v cc >/dev/null; then
	install_tools &
	installing=$!
else
	install_tools
fi
PATH=$PATH:$PWD/target/b4/bin

cargo fmt --check
# With one profile, the C libraries are compiled once.
cargo clippy --locked --profile test --lib --bins --examples --test '*' -- -D warnings
cargo check --locked --profile test
cargo test --locked --no-run --lib --test '*'
[ -z "$installing" ] || wait "$installing"
shellcheck .ci/run hooks/* tests/*.sh benches/*.sh fuzz/*.sh src/build/driver/*.sh
# The tests make and remove millions of small files, which is much quicker in memory.
if [ -z "${TMPDIR:-}" ] && [ "$(df -Pk /dev/shm | awk 'NR == 2 { print $4 }')" -gt 8000000 ] &&
	! grep -q ' /dev/shm .*noexec' /proc/mounts; then
	export TMPDIR=/dev/shm
fi
cargo test --locked
cargo test --locked --test kernel
