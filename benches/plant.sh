#!/bin/bash
# Measures the recall of the C rules on x86: makes one line of each of some random drivers depend on
# an option, and asks the compiler whether the driver then has a new diagnostic without that option.
# Usage: benches/plant.sh LINUX_TREE [COUNT [SEED [KIND...]]]     Prints: kind, truth, found, line, evidence.
set -u
coroner=${CORONER:-$(realpath "$(dirname "$0")/../target/release/coroner")}
source=$(realpath "$1")
count=${2:-10}
seed=${3:-1}
shift $(($# < 3 ? $# : 3))
[ $# -gt 0 ] || set -- member macro enumerator local label include unused conflict prototype
scratch=$(mktemp -d "$source.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
tree=$scratch/tree
out=$scratch/out
cp -al "$source" "$tree"
cd "$tree" || exit 2

# No driver depends on this option, and allmodconfig leaves it off.
option=CONFIG_KERNEL_LZO
rules=missing-dependency,missing-declaration,missing-include,unused-definition,conflicting-definition,missing-prototype
build() { make -s O="$out" W=1 "$@"; }
shuffle_lines() { shuf --random-source=<(seq "$1" 999999 | gzip -n); }

printf '# CONFIG_%s is not set\n' WERROR KASAN UBSAN KCOV GCOV_KERNEL GCC_PLUGINS >"$scratch/requested"
build KCONFIG_ALLCONFIG="$scratch/requested" allmodconfig
build -j"$(nproc)" drivers/misc/dummy-irq.o >/dev/null || exit 2
# The command of one object serves for all, since make would take longer than the compiler.
flags=$(grep -m1 -oP ' gcc -Wp,-MMD\S+\K.* -DMODULE' "$out/drivers/misc/.dummy-irq.o.cmd") || exit 2

# Prints the first diagnostic of the file $1.
compile_file() {
	# shellcheck disable=SC2086 # the flags are several words
	(cd "$out" && LC_ALL=C gcc $flags -O1 -DKBUILD_MODNAME='"m"' -DKBUILD_BASENAME='"m"' -DKBUILD_MODFILE='"m"' -S -o /dev/null "$tree/$1" 2>&1) |
		grep -m1 -oE '(error|warning): .*'
}

# Prints the numbers of the lines of the file $2 that can get a defect of the kind $1.
list_lines() {
	awk -v kind="$1" '
		/^struct \w* *[a-z_0-9]+ \{/ { scope = "struct" } /^enum.*\{/ { scope = "enum" } /^\{/ { scope = "function" } /^\}/ { scope = "" }
		previous !~ /\\$/ && !/\\$/ && !/\/\*/ && (kind == "member" && scope == "struct" && /^\t[a-z][^(){}]*;$/ ||
			kind == "macro" && /^#define [A-Z]/ ||
			kind == "enumerator" && scope == "enum" && /^\t[A-Z][A-Z0-9_]*( *=.*)?,$/ ||
			kind == "local" && scope == "function" && /^\t(int|u8|u16|u32|bool|unsigned [a-z]+|struct [a-z_0-9]+) \**[a-z_0-9]+( = .*)?;$/ ||
			kind == "label" && scope == "function" && /^[a-z_]+:$/ ||
			kind == "include" && /^#include </ ||
			kind == "unused" && /^\t+\.[a-z_]+[ \t]*= *&?[a-z][a-z_0-9]+,$/ ||
			(kind == "conflict" || kind == "prototype") && /^static (int|void) [a-z_0-9]+\(.*\)$/) { print NR }
		{ previous = $0 }' "$2"
}

# Plants a defect of the kind $1 at line $2 of the file $3.
plant_defect() {
	case $1 in
	conflict) sed -i -E "$2s/^static (.*)/#ifndef $option\nstatic inline \1 { BUG(); }\n#endif\n&/" "$3" ;;
	prototype) sed -i -E "$2s/^static (.*)/#ifdef $option\n\1;\n#endif\n\1/" "$3" ;;
	*) sed -i "$2s/.*/#ifdef $option\n&\n#endif/" "$3" ;;
	esac
}

list_findings() { "$coroner" check --arch x86 --no-confirm --format short --rule "$rules" "$1" 2>/dev/null | wc -l; }

grep -rHoP --include=Makefile '^obj-\$\(CONFIG_\K\w+\)\s*\+=\s*[\w-]+(?=\.o$)' drivers sound | sort |
	sed -E 's/Makefile:(\w+)\)\s*\+=\s*/ \1 /' >"$scratch/drivers"
for kind; do
	remaining=$count
	seed=$((seed + 1))
	while [ "$remaining" -gt 0 ] && read -r directory symbol name; do
		file=$directory$name.c
		if [ ! -e "$file" ] || ! grep -q "^CONFIG_$symbol=m" "$out/.config"; then continue; fi
		number=$(list_lines "$kind" "$file" | shuffle_lines "$seed$remaining" | head -n1)
		[ -n "$number" ] || continue
		line=$(sed -n "${number}s/^\s*//p" "$file")
		plant_defect "$kind" "$number" "$file"
		evidence=$(compile_file "$file")
		finding_count=$(list_findings "$file")
		cp --remove-destination "$source/$file" "$file"
		# A driver that has a diagnostic or a finding as it stands shows nothing.
		[ -z "$evidence" ] || [ -z "$(compile_file "$file")" ] || continue
		[ "$finding_count" = 0 ] || [ "$(list_findings "$file")" = 0 ] || continue
		truth=builds
		if [ -n "$evidence" ]; then
			truth=breaks
			remaining=$((remaining - 1))
		fi
		found=found
		[ "$finding_count" != 0 ] || found=silent
		printf '%s\t%s\t%s\t%s:%s: %s\t%s\n' "$kind" "$truth" "$found" "$file" "$number" "$line" "$evidence"
	done < <(shuffle_lines "$seed" <"$scratch/drivers")
done
