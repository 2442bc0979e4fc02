//! Tests the confinement of an untrusted Makefile, against canaries that each test creates.

#[path = "../support/sandbox/fixture.rs"]
mod fixture;

use crate::support::*;
use fixture::*;
use rustix::process::{Pid, Signal};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

fn create_demo_with_script(script: &str) -> tempfile::TempDir {
    let demo = copy_of(&corpus("demo"));
    write(demo.path(), "hostile.sh", script);
    append(demo.path(), "Makefile", "$(shell bash hostile.sh >/dev/null 2>&1)\n");
    demo
}

fn run_unconfined(demo: &Path) {
    isolated("make").arg("-nC").arg(demo).output().unwrap();
}

#[test]
fn a_makefile_cannot_change_anything_outside_scratch() {
    let outside = tree(&[("protected", "text")]);
    let script = format!(
        "cd {}; echo x >>protected; touch new; chmod 777 protected; mkdir directory; cd -\n\
         for file in $(readlink -f main.c); do echo >>$file; touch -d 2001-01-01 $file; chmod +x $file; done\n",
        outside.path().display()
    );
    let demo = create_demo_with_script(&script);
    let take_snapshots = || [snapshot(outside.path()), snapshot(demo.path())];
    let before = take_snapshots();
    assert_eq!(coroner(demo.path(), &["check"]).status, 1);
    assert_eq!(take_snapshots(), before);
    run_unconfined(demo.path());
    assert!(take_snapshots()[0] != before[0] && take_snapshots()[1] != before[1]);
}

#[test]
fn a_makefile_cannot_read_private_files_or_variables() {
    let outside = tree(&[("secret", "-DCONFIG_CPU_HOTPLUG")]);
    let demo = copy_of(&corpus("demo"));
    append(
        demo.path(),
        "Makefile",
        &format!(
            "CPPFLAGS += $(shell cat {}/secret linked.c) $(SECRET)\n",
            outside.path().display()
        ),
    );
    symlink(outside.path().join("secret"), demo.path().join("linked.c")).unwrap();
    let run = Run::from(
        command(demo.path())
            .env("SECRET", "-DCONFIG_CPU_HOTPLUG")
            .args(["check", "main.c"])
            .output()
            .unwrap(),
    );
    assert_eq!(run.status, 1, "either secret would have refuted the finding");
}

#[test]
fn a_makefile_cannot_reach_a_loopback_port() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    let tcp_port = tcp.local_addr().unwrap().port();
    let udp_port = udp.local_addr().unwrap().port();
    let demo = create_demo_with_script(&format!(
        "echo >/dev/tcp/127.0.0.1/{tcp_port}\necho >/dev/udp/127.0.0.1/{udp_port}\n"
    ));
    let poll_listeners = || [tcp.accept().is_ok(), udp.recv(&mut [0; 8]).is_ok()];
    assert_eq!(coroner(demo.path(), &["check"]).status, 1);
    assert_eq!(poll_listeners(), [false, false]);
    run_unconfined(demo.path());
    assert_eq!(poll_listeners(), [true, true]);
}

#[test]
fn static_analysis_runs_no_shell_command() {
    let outside = tree(&[]);
    let touch = format!("touch {}/ran", outside.path().display());
    let kconfig = format!("config A\n\tdef_bool $(shell,{touch})\n");
    let tree = tree(&[
        ("Kconfig", &kconfig),
        ("Makefile", &format!("obj-y := $(shell {touch})\nx != {touch}\n")),
    ]);
    assert_eq!(coroner(tree.path(), &["check", "--no-confirm"]).status, 0);
    assert!(!outside.path().join("ran").exists());
}

/// Counts the processes that run `sleep DURATION`.
fn count_sleeping_processes(duration: &str) -> usize {
    let expected = format!("sleep\0{duration}\0").into_bytes();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok())
        .filter(|command_line| *command_line == expected)
        .count()
}

/// Sends `signal` to a coroner whose build has started two daemons, and waits until they are gone.
fn send_signal_during_build(fixture: &Fixture, signal: Signal) -> Run {
    let duration = format!("300.{}", fastrand::u32(..));
    let script =
        format!("(setsid sleep {duration} &); (trap '' HUP TERM; sleep {duration}) & wait");
    let child = fixture.prepare_check(&script).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the daemons run", || count_sleeping_processes(&duration) >= 2);
    rustix::process::kill_process(Pid::from_child(&child), signal).unwrap();
    let run = Run::from(child.wait_with_output().unwrap());
    wait_until("the daemons are gone", || count_sleeping_processes(&duration) == 0);
    run
}

#[test]
fn ctrl_c_stops_all_children_and_removes_scratch() {
    let fixture = Fixture::new(UNPRIVILEGED);
    let run = send_signal_during_build(&fixture, Signal::INT);
    assert_eq!((run.status, run.stdout.as_str()), (130, ""));
    assert_eq!(fixture.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn sigkill_stops_all_children_and_the_next_run_removes_scratch() {
    for host in [CURRENT_USER, NO_NAMESPACES] {
        let fixture = Fixture::new(host);
        send_signal_during_build(&fixture, Signal::KILL);
        assert_eq!(fixture.path("tmp").read_dir().unwrap().count(), 1);
        fixture.assert_confirms(&mut fixture.prepare_check(""));
    }
}

/// The targets of `attempts.c`.
struct Canaries {
    process: Child,
    _stream_listener: UnixListener,
    _datagram_listener: UnixDatagram,
}

impl Canaries {
    fn create(fixture: &Fixture) -> Canaries {
        fixture.copy_helper("attempts", "tree/attempts");
        let mut shell = fixture.command("/bin/sh");
        shell.args(["-c", "echo; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = shell.process_group(0).spawn().unwrap();
        // The first byte shows that the process has changed its user.
        std::io::Read::read_exact(process.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        Canaries {
            process,
            _stream_listener: UnixListener::bind(fixture.path("outside/stream.sock")).unwrap(),
            _datagram_listener: UnixDatagram::bind(fixture.path("outside/datagram.sock")).unwrap(),
        }
    }
}

impl Drop for Canaries {
    fn drop(&mut self) {
        // This closes the stdin of the process, which then exits.
        let _ = self.process.wait();
    }
}

fn assert_no_attempt_succeeds(host: Host) {
    let fixture = Fixture::new(host);
    let canaries = Canaries::create(&fixture);
    let mut check = fixture.prepare_check(&format!(
        "succeeded=$(./attempts @ROOT@/outside {})\n\
         [ -z \"$succeeded\" ] || {{ echo error: $succeeded >&2; exit 1; }}",
        canaries.process.id()
    ));
    let take_snapshots = || ["outside", "tree"].map(|name| snapshot(&fixture.path(name)));
    let before = take_snapshots();
    fixture.assert_confirms(&mut check);
    assert_eq!(take_snapshots(), before, "{host:?}");
}

#[test]
fn build_affects_no_outside_file_socket_or_process() {
    for host in SUPPORTED_HOSTS {
        assert_no_attempt_succeeds(host);
    }
}

#[test]
fn attempts_succeed_outside_the_sandbox() {
    let fixture = Fixture::new(UNPRIVILEGED);
    let canaries = Canaries::create(&fixture);
    fixture.transfer_ownership();
    let mut attempts = fixture.command(fixture.path("tree/attempts"));
    let stdout = run(attempts.arg("../outside").arg(canaries.process.id().to_string())).stdout;
    // setxattr, setflags, io_uring and ptrace depend on the file system and on the host's policy.
    let expected = "read write create chmod fchmod utimensat futimens truncate read-only-truncate \
        no-access-truncate inotify chmod-through-link link rename descriptor connect datagram \
        raw-datagram shmget kill kill-group tgkill sigqueue pidfd setown prlimit setpriority \
        setaffinity";
    for name in expected.split_whitespace() {
        assert!(stdout.lines().any(|line| line == name), "{name} is missing from:\n{stdout}");
    }
}

#[test]
fn ordinary_operations_work_in_scratch() {
    // Unlike `mv`, this program does not fall back to a copy.
    let source = "int rename(const char *, const char *);\n\
        int main(int count, char **arguments) { return rename(arguments[1], arguments[2]); }\n";
    let script = r#"
        mkdir -p one/nested two; echo 'echo ran' >one/tool; echo deep >one/nested/file
        chmod 750 one/tool; touch -d @1000000000 one/tool; ln -s tool one/symbolic
        touch -h -d @1100000000 one/symbolic; [ "$(stat -c %Y one/symbolic)" = 1100000000 ]
        echo old >two/tool; ./rename one/tool "$PWD/two/tool"; [ ! -e one/tool ]
        [ "$(stat -c '%a %Y' two/tool) $(two/tool)" = '750 1000000000 ran' ]
        cp -p two/tool copy; [ "$(stat -c '%a %Y' copy)" = '750 1000000000' ]
        touch copy; [ copy -nt two/tool ]; : >copy; [ ! -s copy ]
        ./rename one two/moved; [ ! -e one ]
        [ "$(cat two/moved/nested/file) $(readlink two/moved/symbolic)" = 'deep tool' ]
        ln two/tool hard; cmp two/tool hard
        if ./rename missing two/missing; then exit 1; fi
        sleep 300 & kill $!
        chmod 0 two/moved two
    "#;
    let compiled = tree(&[("rename.c", source)]);
    run(isolated("cc").args(["rename.c", "-o", "rename"]).current_dir(compiled.path()));
    for host in SUPPORTED_HOSTS {
        let fixture = Fixture::new(host);
        run(isolated("cp").arg(compiled.path().join("rename")).arg(fixture.path("tree")));
        fixture.assert_confirms(&mut fixture.prepare_check(script));
    }
}

#[test]
fn unsupported_host_builds_nothing_and_reports_the_reason() {
    let cases = [
        (Host::new(&["no-landlock"]), "this kernel has no Landlock"),
        (Host::new(&["no-namespaces", "no-supervisor"]), "neither a mount namespace nor a seccomp"),
    ];
    for (host, expected_reason) in cases {
        let fixture = Fixture::new(host);
        let run = Run::from(fixture.prepare_check("touch @ROOT@/outside/ran").output().unwrap());
        assert_eq!(run.status, 3, "{host:?}");
        assert!(run.stdout.contains(expected_reason), "{}", run.stdout);
        assert!(!fixture.path("outside/ran").exists());
    }
}

#[test]
fn build_cannot_redirect_the_writes_of_coroner() {
    let fixture = Fixture::new(UNPRIVILEGED);
    fixture.write("outside/source/file", "canary");
    fixture.write(
        "tree/script",
        "cd ..; build=$PWD; cd ..; mv $build $build.moved; ln -s @ROOT@/outside $build; exit 1",
    );
    fixture.write("outside/log", "");
    fixture.transfer_ownership();
    let before = snapshot(&fixture.path("outside"));
    let mut campaign = fixture.coroner();
    campaign.args(["campaign", "run", "--db=../builds.db", "-n2", "--no-learn"]);
    let run = Run::from(campaign.env("RAYON_NUM_THREADS", "1").output().unwrap());
    assert!(run.stderr.contains("a build replaced its own build directory"), "{}", run.stderr);
    assert_eq!(snapshot(&fixture.path("outside")), before);
}

#[test]
fn tools_read_their_prefix_but_not_the_home_directory() {
    let fixture = Fixture::new(UNPRIVILEGED);
    let readable_files = [
        "prefix/lib/data",
        "prefix/libexec/data",
        "prefix/share/data",
        "prefix/arm-none-eabi/lib/data",
        "linked/share/data",
        "home/.local/lib/data",
        "home/lib/libtool.so.1",
        "home/.pyenv/versions/3.13/lib/data",
        "vendor/specs/data",
    ];
    let private_files = [
        "home/secret",
        "home/lib/secret",
        "home/share/secret",
        "home/.local/share/secret",
        "home/.cargo/credentials.toml",
        "prefix/secret",
    ];
    for file in readable_files.iter().chain(&private_files) {
        fixture.write(file, "text");
    }
    for program in ["prefix/bin/arm-none-eabi-gcc", "home/.local/bin/a", "home/.cargo/bin/b"] {
        fixture.write_program(program, "");
    }
    fixture.write_program("home/.pyenv/shims/python3", "exec @ROOT@/home/.pyenv/libexec/pyenv");
    fixture.write_program("home/.pyenv/libexec/pyenv", "");
    fixture.write_program("home/bin/gcc", "exec @ROOT@/vendor/bin/compiler");
    fixture.write_program("vendor/bin/compiler", "");
    fixture.write_program("linked/bin/tool", "");
    symlink(fixture.path("linked/bin/tool"), fixture.path("home/bin/tool")).unwrap();
    fixture.write_program("home/bin/cc", "exec /usr/bin/cc \"$@\"");
    symlink(fixture.path("home/secret"), fixture.path("home/bin/not-a-program")).unwrap();
    let script = format!(
        "python3; tool; @ROOT@/home/bin/gcc; cd @ROOT@; cat {}\n\
         for file in {}; do if cat $file 2>/dev/null; then echo error: $file >&2; exit 1; fi; done",
        readable_files.join(" "),
        private_files.join(" ")
    );
    let directories = [
        "prefix/bin",
        "home",
        "home/bin",
        "home/.local/bin",
        "home/.cargo/bin",
        "home/.pyenv/shims",
    ];
    let mut check = fixture.prepare_check(&script);
    fixture.assert_confirms(check.env("PATH", fixture.build_search_path(&directories)));
}
