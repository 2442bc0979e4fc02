#!/bin/bash
# Measures the recall of missing-dependency on x86: deletes one `select` or `depends on` line from
# each of some random drivers, and asks make and the compiler whether the build can then break.
# Usage: benches/recall.sh LINUX_TREE [COUNT [SEED]]     Prints: option, truth, found, line, evidence.
# With KINDs after SEED, or `all`, runs plant.sh for the other C rules instead.
# shellcheck disable=SC2015 # each `||` is meant for all before it
set -u
if [ $# -gt 3 ]; then
	[ "$4" != all ] || set -- "$1" "$2" "$3"
	exec "$(dirname "$0")/plant.sh" "$@"
fi
coroner=${CORONER:-$(realpath "$(dirname "$0")/../target/release/coroner")}
source=$(realpath "$1")
count=${2:-60}
seed=${3:-1}
scratch=$(mktemp -d "$source.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
tree=$scratch/tree
out=$scratch/out
cp -al "$source" "$tree"
cd "$tree" || exit 2

build() { make -s O="$out" "$@"; }
shuffled() { shuf --random-source=<(seq "$1" 999999 | gzip -n); }

# Stubs let the compiler drop code, so the common frameworks are on.
printf 'CONFIG_%s=y\n' 64BIT COMPILE_TEST MODULES OF COMMON_CLK PM SYSFS GPIOLIB REGULATOR UNWINDER_GUESS >"$scratch/requested"
build KCONFIG_ALLCONFIG="$scratch/requested" allnoconfig
cp "$out/.config" "$scratch/base"
# Each exported symbol with its file, and how many #ifs stand around it.
grep -rHE --include='*.[cS]' '^\s*(EXPORT_\w*SYMBOL|#\s*(if|endif))' -- * | awk -F: '$1 != file { file = $1; depth = 0 }
	$2 ~ /#.*endif/ { depth--; next } $2 ~ /^[ \t]*#/ { depth++; next }
	{ split($2, parts, /[(), ]+/); print parts[2], substr(file, 1, length(file) - 2), depth }' >"$scratch/exports"

# Prints why the object does not build or link under some settings, if it does not.
failure() {
	local object=$1 symbol file depth
	shift
	"$coroner" config --arch x86 --from "$scratch/base" "${@/#/--set=}" -o "$out/.config" >/dev/null 2>&1 || return 0
	find "$out" \( -name '*.o' -o -name '*.i' \) -not -path '*/scripts/*' -not -path '*/tools/*' -delete
	build "$object" 2>&1 | grep -m1 -o 'error: .*' && return
	nm -u "$out/$object" | awk 'NR == FNR { needed[$2] = $1 == "U"; next } needed[$1]' - "$scratch/exports" >"$scratch/candidates"
	build -nk ./ 2>/dev/null | grep -v -e -DMODULE | grep -oP -e '-o \K\S+(?=\.o )' >"$scratch/built"
	# What a built file includes is built too.
	sed 's/$/.c/' "$scratch/built" | xargs grep -sHoP '^#\s*include "\K[^"]*(?=\.c")' | sed -E 's|[^/]*:||' >"$scratch/included"
	cat "$scratch/included" >>"$scratch/built"
	awk 'NR == FNR { built[$1] = 1; next } built[$2]' "$scratch/built" "$scratch/candidates" >"$scratch/providers"
	# An export under an #if counts only if the preprocessor keeps it.
	awk '$3 { print $2 ".i" }' "$scratch/providers" | sort -u | xargs -r make -sk O="$out" >/dev/null 2>&1
	while read -r symbol file depth; do
		if [ "$depth" = 0 ] || [ ! -e "$file.c" ] || grep -q "__export_symbol_$symbol:\|__export_symbol_.*\"$symbol\"" "$out/$file.i"; then echo "$symbol"; fi
	done <"$scratch/providers" >"$scratch/provided"
	cut -d' ' -f1 "$scratch/candidates" | grep -vxFf "$scratch/provided" | sed -n '1s/^/undefined /p'
}

grep -rHoP --include=Makefile '^obj-\$\(CONFIG_\K\w+\)\s*\+=\s*[\w-]+(?=\.o$)' drivers sound | sort | shuffled "$seed" |
	sed -E 's/Makefile:(\w+)\)\s*\+=\s*/ \1 /' | while read -r directory option name; do
	kconfig=${directory}Kconfig
	[ -e "$directory$name.c" ] && [ -e "$kconfig" ] || continue
	number=$(awk -v option="$option" '/^[a-z]/ { inside = $2 == option } /^[ \t]*help/ { inside = 0 }
		inside && !continued && /^[ \t]+(select|depends on) / && !/\\$/ { print NR } { continued = /\\$/ }' "$kconfig" | shuffled "$seed$count" | head -n1)
	[ -n "$number" ] && "$coroner" config --arch x86 --set "$option=y" -o "$scratch/probe" >/dev/null 2>&1 || continue
	line=$(sed -n "${number}s/^\s*//p" "$kconfig")
	sed -i "${number}d" "$kconfig"
	needed=$(grep -oP '(?<![!\w=])[A-Z]\w+' <<<"${line%% if *}" | grep -vx COMPILE_TEST | head -n3)
	evidence=
	for setting in $(for other in $needed; do echo "$other=n"; done; for other in $needed; do [[ $line != *"||"* ]] || echo "$other=m"; done); do
		[ -n "$evidence" ] || evidence=$(failure "$directory$name.o" "$option=y" "$setting")
	done
	"$coroner" check --arch x86 --no-confirm --rule missing-dependency "$directory$name.c" >/dev/null && found=silent || found=found
	cp --remove-destination "$source/$kconfig" "$kconfig"
	# A driver that is broken as it stands tells nothing.
	[ -z "$evidence" ] && [ "$found" = silent ] || "$coroner" check --arch x86 --no-confirm --rule missing-dependency "$directory$name.c" >/dev/null || continue
	printf '%s\t%s\t%s\t%s\t%s\n' "$option" "$([ -n "$evidence" ] && echo breaks || echo builds)" "$found" "$line" "$evidence"
	[ $((count -= 1)) -gt 0 ] || break
done
