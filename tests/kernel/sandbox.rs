//! The sandbox, with Linux and with tools beyond cc and make.

#[path = "../support/sandbox/fixture.rs"]
mod fixture;

use crate::support::*;
use fixture::*;
use std::collections::BTreeMap;
use std::path::Path;

/// Returns the numbers in the kernel's table `file` for the ABIs `abis`, by name.
fn read_syscall_table(file: &str, abis: &[&str]) -> BTreeMap<String, String> {
    let mut numbers = BTreeMap::new();
    for line in read(&linux("6.12"), file).lines() {
        if let [number, abi, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && abis.contains(&abi)
        {
            numbers.insert(name.to_owned(), number.to_owned());
        }
    }
    numbers
}

#[test]
fn syscall_numbers_agree_with_the_tables_of_linux() {
    let tables = [
        read_syscall_table("arch/x86/entry/syscalls/syscall_64.tbl", &["common", "64"]),
        read_syscall_table("arch/x86/entry/syscalls/syscall_64.tbl", &["common", "x32"]),
        read_syscall_table("arch/x86/entry/syscalls/syscall_32.tbl", &["i386"]),
        read_syscall_table("scripts/syscall.tbl", &["common", "64", "renameat"]),
        read_syscall_table("arch/arm/tools/syscall.tbl", &["common", "eabi"]),
    ];
    let text = read(Path::new(env!("CARGO_MANIFEST_DIR")), "src/build/sandbox/syscalls.txt");
    let rows = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rows: Vec<Vec<&str>> = rows.skip(1).map(|row| row.split_whitespace().collect()).collect();
    assert!(rows.len() > 80);
    for row in rows {
        let expected = tables.each_ref().map(|table| table.get(row[0]).map_or("-", String::as_str));
        assert_eq!(row[1..], expected, "{}", row[0]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn i386_program_runs_and_is_confined() {
    // It exits with one bit set for each forbidden call that succeeds.
    let source = r#"
        static int call(int number, long first, long second, long third) {
            __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
            return number;
        }
        void _start(void) {
            long socket_arguments[] = { 1, 2, 0 }, times[] = { 1000000000, 1000000000 };
            call(30, (long)"own", (long)times, 0); /* utime */
            int status = (call(359, 1, 2, 0) >= 0) /* socket */
                | (call(102, 1, (long)socket_arguments, 0) >= 0) << 1 /* socketcall */
                | (call(15, (long)"@ROOT@/outside/file", 0666, 0) >= 0) << 2; /* chmod */
            call(1, status, 0, 0);
        }
    "#;
    for host in [UNPRIVILEGED, NO_NAMESPACES] {
        let fixture = Fixture::new(host);
        fixture.write("program.c", source);
        let mut compiler = isolated("cc");
        compiler.args(["-m32", "-static", "-nostdlib", "-fno-pic", "-fno-stack-protector"]);
        run(compiler.args(["program.c", "-o", "tree/program"]).current_dir(fixture.path("")));
        let script = ": >own; ./program; [ $(stat -c %Y own) = 1000000000 ]";
        fixture.assert_confirms(&mut fixture.prepare_check(script));
        let unconfined = fixture.command(fixture.path("tree/program")).status().unwrap();
        assert_eq!(unconfined.code(), Some(0b111));
    }
}

#[test]
fn installed_python_and_rustc_run() {
    let fixture = Fixture::new(CURRENT_USER);
    let script = "python3 -c 'import json, subprocess; subprocess.run([\"true\"], check=True, \
        start_new_session=True)'; echo 'fn main() {}' | rustc -o program -; ./program";
    let mut check = fixture.prepare_check(script);
    for name in ["PATH", "HOME"] {
        check.env(name, std::env::var_os(name).unwrap());
    }
    fixture.assert_confirms(&mut check);
}

#[test]
fn build_has_no_controlling_terminal() {
    let fixture = Fixture::new(UNPRIVILEGED);
    let script =
        "if (: </dev/tty) 2>/dev/null; then exit 1; fi; [ ! -t 0 ]; [ ! -t 1 ]; [ ! -t 2 ]";
    fixture.write("tree/script", script);
    fixture.transfer_ownership();
    let run_in_terminal = |command: std::process::Command| {
        let spawn =
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let mut python = isolated("/usr/bin/python3");
        python.args(["-c", spawn]).arg(command.get_program()).args(command.get_args());
        python.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Run::from(python.current_dir(fixture.path("tree")).output().unwrap())
    };
    let confined = run_in_terminal(fixture.prepare_check(script));
    assert_eq!(confined.status, 1, "{}", confined.stdout);
    let mut shell = fixture.command("/bin/sh");
    shell.args(["-e", "script"]);
    assert_ne!(run_in_terminal(shell).status, 0);
}

#[test]
fn signals_are_denied_on_old_landlock_without_a_supervisor() {
    let fixture = Fixture::new(Host::new(&["unprivileged", "no-supervisor"]).with_landlock_abi(4));
    let script = "if kill -0 $$ 2>/dev/null; then exit 1; fi";
    fixture.assert_confirms(&mut fixture.prepare_check(script));
}
