grep -q "^CONFIG_IN_SCRIPT=y" .config && cat "$1"
