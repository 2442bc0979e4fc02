#!/bin/bash
# Fuzzes each parser, with the corpus as seeds. Failing inputs are saved in fuzz/artifacts.
# Usage: fuzz/run.sh [SECONDS] [TARGET...]     Needs cargo-fuzz and git.
set -eu
cd "$(dirname "$0")/.."
seconds=${1:-600}
shift || true
[ $# -gt 0 ] || set -- kconfig makefile preprocessor patch config

# If git tracked the manifest as Cargo.toml, `cargo install --git` would find two binary packages.
cp fuzz/manifest.toml fuzz/Cargo.toml

list_seeds() {
	case $1 in
	kconfig) find corpus fuzz/tree -name 'Kconfig*' -o -name Config.in ;;
	makefile) find corpus fuzz/tree src -name 'Makefile*' -o -name 'Kbuild*' -o -name '*.mk' ;;
	preprocessor) find corpus fuzz/tree -name '*.[ch]' ;;
	esac
}

status=0
for target; do
	mkdir -p "fuzz/corpus/$target"
	list_seeds "$target" | while read -r file; do cp "$file" "fuzz/corpus/$target/${file//\//_}"; done
	# The parsers have no unsafe code, and without a sanitizer a stable compiler is sufficient.
	FUZZ_TARGET=$target cargo fuzz run --sanitizer none --debug-assertions parsers \
		"fuzz/corpus/$target" "fuzz/cases/$target" -- -max_total_time="$seconds" -max_len=4096 -timeout=20 \
		-fork=1 -ignore_crashes=1 -ignore_timeouts=1 -artifact_prefix="fuzz/artifacts/$target-" || status=1
done
exit $status
