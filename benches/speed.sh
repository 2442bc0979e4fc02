#!/bin/bash
# Times every command through the command line, in units of R: one ripgrep pass over the same tree.
#
# Usage: benches/speed.sh [TREE...]
#
# A TREE is a directory, a tar file, or "generated" for the invented trees and database that show growth.
# Without one, these are a small tree, Debian's Linux 6.1 and 6.12, "generated", and $OTHER_TREE.
# ONLY is a pattern for the rows' names, RUNS the number of runs, and PEER_SECONDS a peer's time limit.
# Needs ripgrep, hyperfine, GNU time and git. Peers on the PATH are timed too, with perf.
set -eu
here=$(realpath "$(dirname "$0")/..")
cargo build --quiet --release --manifest-path "$here/Cargo.toml" --bins --examples
coroner=$here/target/release/coroner
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CACHE_HOME=$scratch/cache XDG_STATE_HOME=$scratch/state
static=(check --no-confirm --no-cache)
blocks=--rule=dead-block,undead-block,dead-file
pass=(rg --no-ignore -c '^\s*#\s*if' -g '*.[chS]')

git() { command git -c user.name=bench -c user.email=bench@example.org -c core.looseCompression=0 -c gc.auto=0 "$@"; }
is_selected() { [[ $1 =~ ${ONLY:-} ]]; }

# Prints the median wall time and the mean CPU time of some runs, in seconds.
seconds() {
	hyperfine --shell=none --ignore-failure --runs "${RUNS:-3}" --export-csv "$scratch/times" -n run "${*@Q}" >/dev/null 2>&1
	awk -F, 'NR == 2 { print $4, $5 + $6 }' "$scratch/times"
}

# The first run warms the caches, and gives the peak memory.
measure() {
	local name=$1 status=0 unit
	shift
	is_selected "$name" || return 0
	/usr/bin/time -o "$scratch/memory" -f %M "$coroner" "$@" >/dev/null 2>"$scratch/said" || status=$?
	if [ $status = 2 ]; then
		printf '%-44s %s\n' "$name" "$(tail -n 1 "$scratch/said")"
		return
	fi
	# R is taken anew each time, since a machine's speed drifts.
	unit=$(RUNS=3 seconds "${pass[@]}")
	awk -v name="$name" -v times="$(seconds "$coroner" "$@") $unit" \
		'END { split(times, t); printf "%-44s %7.2f s %6.1f R %7.2f CPU s %6d MB\n", name, t[1], t[1] / t[3], t[2], $1 / 1024 }' "$scratch/memory"
}

# Prints the CPU seconds and the exit status of a peer. Unlike time, perf counts the workers of one that is stopped.
spent() {
	local status=0
	perf stat -x' ' -e task-clock -o "$scratch/theirs" timeout "${PEER_SECONDS:-3600}" "$@" >"$scratch/said" 2>&1 || status=$?
	awk -v status=$status '/task-clock/ { print $1 / 1000, status }' "$scratch/theirs"
}

# The same for undertaker on the whole tree, which would take a day: its start, and 200 times every 200th file.
spent_on_sample() {
	git ls-files '*.[chS]' | awk 'NR % 200 == 0' >"$scratch/files"
	: >"$scratch/empty.c"
	echo "$(spent "$@" "$scratch/empty.c") $(spent "$@" -b "$scratch/files")" | awk '{ print $1 + 200 * ($3 - $1), $4 }'
}

# A peer's CPU time, over ours for the same job. Our arguments follow a lone "--".
peer() {
	local name=$1 theirs=() cost
	shift
	while [ "$1" != -- ]; do theirs+=("$1") && shift; done
	shift
	if ! is_selected "peer $name" || ! command -v "${theirs[0]}" >/dev/null; then return 0; fi
	cost=$("${METER:-spent}" "${theirs[@]}")
	"$coroner" "$@" >/dev/null 2>&1 || true
	echo "$cost $(seconds "$coroner" "$@")" | awk -v name="peer $name" '{
		printf "%-44s %7.1f CPU s against %.2f: %.0f times%s\n", name, $1, $4, $1 / $4,
			$2 == 124 ? ", and it was stopped" : $2 ? ", and it failed with " $2 : ""
	}'
}

# Prints the first of some files that exists, or else the middle one of those that match a pattern.
pick() {
	[ -e "$1" ] && echo "$1" && return
	rg --no-ignore -l "$3" -g "$2" 2>/dev/null | sort | awk '{ all[NR] = $0 } END { print all[int((NR + 1) / 2)] }'
}

change() {
	[ -n "$2" ] || return 0
	sed -i "$3" "$2"
	git diff >"$scratch/$1.patch"
	git add -u
	measure "change to $1, --staged" check --no-confirm --staged
	git commit -qm Change
	measure "change to $1, --git" check --no-confirm --git HEAD
	git reset -q --hard HEAD~
	# A file that was written just now is not taken from the cache.
	sleep 3
	measure "change to $1, --patch" check --no-confirm --patch "$scratch/$1.patch"
}

# Deletes one random line of Kconfig at a time. The few central options make a long tail.
random_lines() {
	local name="change to random Kconfig lines" file line unit
	is_selected "$name" || return 0
	rg --no-ignore -n '^\s+(select|depends on|default) [^\\]*$' -g 'Kconfig*' . | sort |
		shuf -n 100 --random-source=<(seq 999999 | gzip -n) >"$scratch/lines"
	"$coroner" check --no-confirm >/dev/null 2>&1 || true
	unit=$(RUNS=9 seconds "${pass[@]}")
	while IFS=: read -r file line _; do
		sed "${line}d" "$file" | diff -u --label "a/${file#./}" --label "b/${file#./}" "$file" - >"$scratch/line.patch" || true
		echo "$(RUNS=1 seconds "$coroner" check --no-confirm --patch "$scratch/line.patch") $unit"
	done <"$scratch/lines" | sort -n | awk -v name="$name" '{ r[NR] = $1 / $3 } END {
		printf "%-44s median %.1f R, three in four %.1f R, nine in ten %.1f R, slowest %.1f R\n",
			name, r[int((NR + 1) / 2)], r[int((3 * NR + 3) / 4)], r[int((9 * NR + 9) / 10)], r[NR]
	}'
}

# Reads lines of a file and a sed script. Checks each edit once, since a second run would reuse the first.
time_unseen() {
	local name=$1 file script unit
	shift
	is_selected "$name" || return 0
	unit=$(RUNS=9 seconds "${pass[@]}")
	while IFS=: read -r file script; do
		sed "$script" "$file" | diff -u --label "a/${file#./}" --label "b/${file#./}" "$file" - >"$scratch/unseen.patch" || true
		[ -z "${IS_COLD:-}" ] || rm -rf "$XDG_CACHE_HOME"
		echo "$(RUNS=1 seconds "$coroner" check --patch "$scratch/unseen.patch" "$@" </dev/null) $unit"
	done | sort -n | awk -v name="$name" '{ s[NR] = $1; r[NR] = $1 / $3 } END {
		middle = int((NR + 1) / 2)
		printf "%-44s median %.1f s, %.1f R; nine in ten %.1f R\n", name, s[middle], r[middle], r[int((9 * NR + 9) / 10)]
	}'
}

# Prints COUNT edits: the sed SCRIPT for random matches of PATTERN in the files GLOB of DIRECTORY.
list_edits() {
	local count=$1 directory=$2 glob=$3 pattern=$4 script=$5
	rg --no-ignore -n "$pattern" -g "$glob" "$directory" | sort | shuf -n "$count" --random-source=<(seq 999999 | gzip -n) |
		SCRIPT=$script awk -F: '{ print $1 ":" $2 ENVIRON["SCRIPT"] }'
}

time_builds() {
	local without=--skip-rule=build-regression dead='a #ifndef CONFIG_NET\n#endif'
	[ -d net/sched ] && [ -d drivers/hwmon ] || return 0
	list_edits 1 net/ipv6 '*.c' '^MODULE_LICENSE' "$dead" | IS_COLD=1 time_unseen "build: a dead block, cold" $without
	list_edits 11 net/sched '*.c' '^MODULE_LICENSE' "$dead" | time_unseen "build: a dead block" $without
	list_edits 11 drivers/hwmon Kconfig 'select REGMAP_I2C$' d | time_unseen "build: a missing select" $without
	list_edits 21 drivers '*.c' '^MODULE_LICENSE' 'i /* Harmless. */' | time_unseen "build: build-regression"
	RUNS=1 measure "build: fs, unchanged" check --arch=x86 fs
}

time_tree() {
	local file directory option line narrow=()
	file=$(pick fs/ext4/dir.c '*.c' '^#\s*if.*(CONFIG|ENABLE)_')
	directory=$(dirname "$file")
	line=$(($(wc -l <"$file") / 2))
	[ ! -d arch/x86/kernel ] || narrow=(--arch=x86)
	for seed in 1 2; do "$coroner" config --random --seed $seed -o "$scratch/$seed.config" 2>/dev/null; done
	option=$(sed -n 's/=y$//p' "$scratch/1.config" | tail -n 1)

	measure "block rules" "${static[@]}" "$blocks"
	measure "block rules, one thread" "${static[@]}" "$blocks" -j1
	if is_selected "one thread"; then
		echo "$(seconds "${pass[@]}" -j1) $(seconds "${pass[@]}")" | awk '{ printf "%-44s %7.2f s %6.1f R\n", "rg, one thread", $1, $1 / $3 }'
	fi
	measure "block rules, $directory" "${static[@]}" "$blocks" "$directory"
	measure "every select" "${static[@]}" --rule=unmet-dependency
	RUNS=1 measure "default rules" "${static[@]}"
	measure "default rules, $directory" "${static[@]}" "$directory"
	measure "default rules, unchanged" check --no-confirm
	measure "why, a line" why "$file:$line"
	measure "why, an option" why "$option"
	measure "config --include" config --include "$file" -o "$scratch/config"
	measure "config --random" config --random -o "$scratch/config"
	measure "config --verify" config --verify "$scratch/1.config"
	measure "model, dimacs" model --format dimacs
	measure "stats" stats --no-confirm
	measure "cover, $directory" cover "$directory" -o "$scratch/sample"
	measure "cover, pairs of $directory" cover "$directory" --strategy t-wise -o "$scratch/sample"
	RUNS=1 measure "cover" cover -o "$scratch/sample"
	measure "diff" diff "$scratch/1.config" "$scratch/2.config"
	RUNS=1 measure "reduce" reduce --config "$scratch/1.config" -- sh -c "! grep -qx $option=y \"\$KCONFIG_CONFIG\""
	RUNS=1 measure "mutate, $directory" mutate "$directory" -o "$scratch/mutants"
	# The second run finds its builds done, and so shows what a campaign costs besides them.
	measure "campaign run, resumed" campaign run --db "$scratch/builds.db" -n 2 --no-learn --target "${file%.c}.o"
	measure "campaign report" campaign report --db "$scratch/builds.db"
	rm -f "$scratch/builds.db"

	random_lines
	time_builds
	is_selected change || is_selected peer || return 0
	git init -q && git add -Af && git commit -qm Start
	# shellcheck disable=SC2016 # sed's own $
	change "C, with a new global" "$file" '$a int added;'
	change "C, with a defect" "$file" "\$a #if defined($option) && !defined($option)\\n#endif"
	change "an inline function" "$(pick include/linux/slab.h '*.h' '^\sreturn ')" '0,/^\treturn /s//&0 + /'
	change "Kconfig" "$(pick drivers/w1/slaves/Kconfig 'Kconfig' '^\s+select ')" '0,/^\s*select /{/^\s*select /d}'
	change "a central option" "$(pick drivers/i2c/Kconfig 'Kconfig' '^\s+select ')" '0,/^\s*select /{/^\s*select /d}'
	change "a Makefile" "$(pick "$directory/Makefile" Makefile CONFIG_)" '0,/(CONFIG_/s//(CONFIG_NO_/'

	[ ${#narrow[@]} != 0 ] && [ -f scripts/checkkconfigsymbols.py ] || return 0
	peer checkkconfigsymbols.py python3 scripts/checkkconfigsymbols.py -- "${static[@]}" --rule=undefined-symbol
	peer klocalizer klocalizer --disable-downloading-formulas --arch x86_64 --include "${file%.c}.o" -o "$scratch/config" -- config --no-cache --include "$file" -o "$scratch/config"
	peer "klocalizer, again" klocalizer --disable-downloading-formulas --arch x86_64 --include "${file%.c}.o" -o "$scratch/config" -- config --include "$file" -o "$scratch/config"
	peer kismet kismet -a x86_64 --no-test-case-generation -- "${static[@]}" --rule=unmet-dependency "${narrow[@]}"
	if is_selected "peer undertaker" && command -v undertaker >/dev/null; then
		# Its own extractor cannot read a recent Kconfig, so it gets our export.
		"$coroner" model --format undertaker "${narrow[@]}" >"$scratch/x86.model"
		METER=spent_on_sample peer "undertaker, from a sample" undertaker -j dead -m "$scratch/x86.model" -- "${static[@]}" "$blocks"
	fi
}

time_generated() {
	for size in "20000 60000" "200000 60000" "20000 600000"; do
		read -r options files <<<"$size"
		"$here/target/release/examples/generated_tree" "$scratch/tree" "$options" "$files"
		(cd "$scratch/tree" && RUNS=1 measure "$options options, $files files" "${static[@]}")
		rm -rf "$scratch/tree"
	done
	is_selected "100,000 builds" || return 0
	"$here/target/release/examples/generated_campaign" "$scratch/large.db" 100000 15000
	cd "$here/corpus" && RUNS=1 measure "report on 100,000 builds" campaign report --db "$scratch/large.db"
}

[ $# -gt 0 ] || set -- "$here/corpus/campaign" /usr/src/linux-source-6.{1,12}.tar.xz generated ${OTHER_TREE:+"$OTHER_TREE"}
for tree; do
	echo "== $tree"
	if [ "$tree" = generated ]; then
		(time_generated)
		continue
	fi
	# The changes and the peers write, so all happens in a copy.
	mkdir "$scratch/tree"
	if [ -d "$tree" ]; then cp -r "$tree/." "$scratch/tree"; else tar -xf "$tree" -C "$scratch/tree" --strip-components=1; fi
	rm -rf "$scratch/tree/.git"
	sleep 3
	(cd "$scratch/tree" && time_tree)
	rm -rf "$scratch/tree"
done
