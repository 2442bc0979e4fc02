- id: coroner
  name: coroner
  description: Stops a commit that brings in a confirmed Kconfig, Makefile or preprocessor defect.
  # pre-commit exports --from-ref and --to-ref. Only its command line shows --all-files and --files.
  entry: &entry >-
    sh -c '
    if [ -n "$PRE_COMMIT_FROM_REF" ]; then
    set -- --git "$PRE_COMMIT_FROM_REF...$PRE_COMMIT_TO_REF" "$@";
    elif [ -n "$GIT_INDEX_FILE" ] || ! grep -qzxE -e "-v*av*|--all(-files)?|--files(=.*)?" /proc/$PPID/cmdline; then
    set -- --staged "$@";
    fi;
    exec coroner check --format short --fail-on warning "$@"' coroner
  language: rust
  stages: &stages [commit, merge-commit, manual]
  # One run checks the whole commit, and deleted files count too.
  pass_filenames: false
  always_run: true
  require_serial: true

- id: coroner-system
  name: coroner
  description: The same, with the coroner that is already on the PATH.
  entry: *entry
  language: system
  stages: *stages
  pass_filenames: false
  always_run: true
  require_serial: true
