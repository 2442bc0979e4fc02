#!/bin/sh
# Wraps a compiler, and records each command that names a file listed in $CORONER_WATCHED.
# If CORONER_STOP is set, such a command fails, so that make does no more work for it.
for argument; do
	case $argument in *.[cS]) ;; *) continue ;; esac
	if grep -qxF -e "${argument##*/}" "$CORONER_WATCHED"; then
		printf '%s\0' "$PWD" "$@" >"$CORONER_COMMANDS/$$"
		[ -z "$CORONER_STOP" ] || exit 1
		break
	fi
done
exec "$@"
