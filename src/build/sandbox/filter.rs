//! Compiles the seccomp filter, with one section for each system call ABI of the host.

use super::syscalls::{Abi, X32_BIT};
use itertools::Itertools;
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET};
use libc::{seccomp_data, sock_filter};
use std::mem::offset_of;

/// From this number on, all ABIs number their system calls alike. Those without a rule fail with
/// `ENOSYS`, as on an older kernel. That covers io_uring, the mount API and any future call.
const FIRST_RECENT_NUMBER: u32 = 424;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const SUPERVISE: u32 = libc::SECCOMP_RET_USER_NOTIF;
const DENY: u32 = fail_with(libc::EPERM);
/// Returns 0 without executing the call.
const IGNORE: u32 = fail_with(0);

const SOCKET_TYPE_MASK: u32 = 0xf;
const F_SETOWN_EX: u32 = 15;
const F_SET_RW_HINT: u32 = 1036;
const IOPRIO_WHO_PROCESS: u32 = 1;

const fn fail_with(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// What happens to a system call that sends a signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Signals {
    /// Landlock restricts the recipients.
    #[default]
    Allowed,
    Supervised,
    Denied,
}

/// The restrictions that the filter adds because Landlock and the mounts do not provide them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Policy {
    pub(crate) supervises_metadata: bool,
    pub(crate) supervises_renames: bool,
    pub(crate) restricts_truncation: bool,
    pub(crate) signals: Signals,
}

impl Policy {
    pub(crate) fn needs_supervisor(self) -> bool {
        self.supervises_metadata || self.supervises_renames || self.signals == Signals::Supervised
    }
}

pub(crate) fn compile_filter(abis: &[Abi], policy: Policy) -> Vec<sock_filter> {
    let mut program = vec![encode_load(offset_of!(seccomp_data, arch))];
    for &abi in abis {
        let section = compile_section(abi, policy);
        program.push(encode_jump(BPF_JEQ, abi.audit_architecture(), 1, 0));
        program.push(encode_statement(BPF_JMP | BPF_JA, section.len() as u32));
        program.extend(section);
    }
    program.push(encode_statement(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS));
    program
}

fn compile_section(abi: Abi, policy: Policy) -> Vec<sock_filter> {
    let mut section = vec![encode_load(offset_of!(seccomp_data, nr))];
    if abi == Abi::X86_64 {
        section.push(encode_statement(BPF_ALU | BPF_AND, !X32_BIT));
    }
    for syscall in abi.list_syscalls().unique_by(|syscall| syscall.number) {
        let rule = compile_rule(syscall.name, policy);
        section.push(encode_jump(BPF_JEQ, syscall.number, 0, rule.len() as u8));
        section.extend(rule);
    }
    if let Some(numbers) = abi.private_numbers() {
        section.push(encode_jump(BPF_JGE, numbers.start, 0, 2));
        section.push(encode_jump(BPF_JGE, numbers.end, 1, 0));
        section.push(encode_statement(BPF_RET, ALLOW));
    }
    section.push(encode_jump(BPF_JGE, FIRST_RECENT_NUMBER, 0, 1));
    section.push(encode_statement(BPF_RET, fail_with(libc::ENOSYS)));
    section.push(encode_statement(BPF_RET, ALLOW));
    section
}

/// Returns the instructions for the system call `name`. Every path through them returns.
fn compile_rule(name: &str, policy: Policy) -> Vec<sock_filter> {
    let always = |action| vec![encode_statement(BPF_RET, action)];
    let only_if = |condition, action| always(if condition { action } else { ALLOW });
    match name {
        // A datagram socket can send to any address, even if it is one of a pair.
        "socketpair" => {
            let types = [libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];
            let mut rule = require_argument(0, u32::MAX, &[libc::AF_UNIX as u32], DENY);
            rule.extend(require_argument(1, SOCKET_TYPE_MASK, &types, DENY));
            append_allow(rule)
        }
        // No process may leave the process group that is killed. Tools such as ninja give up if
        // these calls fail.
        "setsid" | "setpgid" => always(IGNORE),
        // Process ID 0 is the caller.
        "prlimit64" | "sched_setaffinity" | "sched_setattr" | "sched_setparam"
        | "sched_setscheduler" => append_allow(require_argument(0, u32::MAX, &[0], DENY)),
        "setpriority" => require_own_process(0),
        "ioprio_set" => require_own_process(IOPRIO_WHO_PROCESS),
        "kill" | "tkill" | "tgkill" | "rt_sigqueueinfo" | "rt_tgsigqueueinfo" => {
            always(match policy.signals {
                Signals::Allowed => ALLOW,
                Signals::Supervised => SUPERVISE,
                Signals::Denied => DENY,
            })
        }
        // File systems change inode flags and much else through read-only descriptors.
        "ioctl" => {
            let requests = [libc::FIONREAD, libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX];
            let requests = requests.map(|request| request as u32);
            append_allow(require_argument(1, u32::MAX, &requests, fail_with(libc::ENOTTY)))
        }
        // The owner of a descriptor receives signals, and a lease blocks other processes.
        "fcntl" | "fcntl64" => {
            let commands =
                [libc::F_SETOWN as u32, F_SETOWN_EX, libc::F_SETLEASE as u32, F_SET_RW_HINT];
            append_allow(reject_argument(1, u32::MAX, &commands, DENY))
        }
        "chmod" | "fchmod" | "fchmodat" | "utime" | "utimes" | "futimesat" | "utimensat"
        | "utimensat_time64" => only_if(policy.supervises_metadata, SUPERVISE),
        "chown" | "lchown" | "fchown" | "fchownat" | "chown32" | "lchown32" | "fchown32" => {
            only_if(policy.supervises_metadata, IGNORE)
        }
        "setxattr" | "lsetxattr" | "fsetxattr" | "removexattr" | "lremovexattr"
        | "fremovexattr" => only_if(policy.supervises_metadata, fail_with(libc::EOPNOTSUPP)),
        "truncate" | "truncate64" => only_if(policy.restricts_truncation, DENY),
        "open" if policy.restricts_truncation => reject_read_only_truncation(1),
        "openat" if policy.restricts_truncation => reject_read_only_truncation(2),
        // Its flags are in memory, which the filter cannot read.
        "openat2" => only_if(policy.restricts_truncation, fail_with(libc::ENOSYS)),
        "rename" | "renameat" | "renameat2" | "link" | "linkat" => {
            only_if(policy.supervises_renames, SUPERVISE)
        }
        "open" | "openat" | "pidfd_open" | "clone3" | "close_range" | "faccessat2"
        | "epoll_pwait2" | "map_shadow_stack" | "mseal" => always(ALLOW),
        _ if name.starts_with("futex_") || name.starts_with("landlock_") => always(ALLOW),
        _ => always(DENY),
    }
}

/// For calls whose arguments begin with `which` and `who`.
fn require_own_process(which_process: u32) -> Vec<sock_filter> {
    let mut rule = require_argument(0, u32::MAX, &[which_process], DENY);
    rule.extend(require_argument(1, u32::MAX, &[0], DENY));
    append_allow(rule)
}

/// Before ABI 3, Landlock checks only the access mode, and `O_TRUNC` works with any of them.
fn reject_read_only_truncation(flags_index: usize) -> Vec<sock_filter> {
    let truncate = libc::O_TRUNC as u32;
    let neither_read_nor_write = (libc::O_WRONLY | libc::O_RDWR) as u32;
    let mask = truncate | neither_read_nor_write;
    append_allow(reject_argument(flags_index, mask, &[truncate, mask], fail_with(libc::EACCES)))
}

fn append_allow(mut rule: Vec<sock_filter>) -> Vec<sock_filter> {
    rule.push(encode_statement(BPF_RET, ALLOW));
    rule
}

/// Returns `action` unless the argument at `index`, masked by `mask`, is one of `values`.
fn require_argument(index: usize, mask: u32, values: &[u32], action: u32) -> Vec<sock_filter> {
    let mut instructions = load_argument(index, mask);
    for (value_index, &value) in values.iter().enumerate() {
        instructions.push(encode_jump(BPF_JEQ, value, (values.len() - value_index) as u8, 0));
    }
    instructions.push(encode_statement(BPF_RET, action));
    instructions
}

/// Returns `action` if the argument at `index`, masked by `mask`, is one of `values`.
fn reject_argument(index: usize, mask: u32, values: &[u32], action: u32) -> Vec<sock_filter> {
    let mut instructions = load_argument(index, mask);
    for &value in values {
        instructions.push(encode_jump(BPF_JEQ, value, 0, 1));
        instructions.push(encode_statement(BPF_RET, action));
    }
    instructions
}

/// Loads the low 32 bits, on a little-endian ABI. The kernel ignores the high bits of every
/// argument that a rule tests.
fn load_argument(index: usize, mask: u32) -> Vec<sock_filter> {
    let offset = offset_of!(seccomp_data, args) + index * size_of::<u64>();
    vec![encode_load(offset), encode_statement(BPF_ALU | BPF_AND, mask)]
}

fn encode_load(offset: usize) -> sock_filter {
    encode_statement(BPF_LD | BPF_ABS, offset as u32)
}

fn encode_statement(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

fn encode_jump(comparison: u32, operand: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter {
        jt: skip_if_true,
        jf: skip_if_false,
        ..encode_statement(BPF_JMP | comparison, operand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Interprets `program`, so that ABIs which this host cannot execute are tested too.
    fn evaluate_filter(program: &[sock_filter], abi: Abi, number: u32, arguments: &[u32]) -> u32 {
        let mut data = [0; 16];
        data[0] = number;
        data[1] = abi.audit_architecture();
        for (index, &argument) in arguments.iter().enumerate() {
            data[4 + 2 * index] = argument;
        }
        let mut accumulator = 0;
        let mut counter = 0;
        loop {
            let sock_filter { code, jt, jf, k } = program[counter];
            let branch = |is_taken| usize::from(if is_taken { jt } else { jf });
            counter += 1;
            match u32::from(code) {
                BPF_RET => return k,
                code if code == BPF_LD | BPF_ABS => accumulator = data[k as usize / 4],
                code if code == BPF_ALU | BPF_AND => accumulator &= k,
                code if code == BPF_JMP | BPF_JA => counter += k as usize,
                code if code == BPF_JMP | BPF_JEQ => counter += branch(accumulator == k),
                code if code == BPF_JMP | BPF_JGE => counter += branch(accumulator >= k),
                code => panic!("unknown opcode {code:#x}"),
            }
        }
    }

    #[test]
    fn filter_covers_arm64_and_arm() {
        let policy = Policy { supervises_metadata: true, ..Policy::default() };
        let program = compile_filter(&[Abi::Arm64, Abi::Arm], policy);
        let unix = libc::AF_UNIX as u32;
        let stream = (libc::SOCK_STREAM | libc::SOCK_CLOEXEC) as u32;
        let datagram = libc::SOCK_DGRAM as u32;
        assert_eq!(evaluate_filter(&program, Abi::Arm64, 63, &[]), ALLOW, "read");
        assert_eq!(evaluate_filter(&program, Abi::Arm64, 198, &[]), DENY, "socket");
        assert_eq!(
            evaluate_filter(&program, Abi::Arm64, 199, &[unix, stream]),
            ALLOW,
            "socketpair"
        );
        assert_eq!(
            evaluate_filter(&program, Abi::Arm64, 199, &[unix, datagram]),
            DENY,
            "socketpair"
        );
        assert_eq!(evaluate_filter(&program, Abi::Arm64, 53, &[]), SUPERVISE, "fchmodat");
        assert_eq!(
            evaluate_filter(&program, Abi::Arm64, 425, &[]),
            fail_with(libc::ENOSYS),
            "io_uring"
        );
        assert_eq!(evaluate_filter(&program, Abi::Arm, 281, &[]), DENY, "socket");
        assert_eq!(evaluate_filter(&program, Abi::Arm, 0xf_0005, &[]), ALLOW, "set_tls");
        assert_eq!(evaluate_filter(&program, Abi::I386, 1, &[]), libc::SECCOMP_RET_KILL_PROCESS);
    }

    #[test]
    fn filter_covers_x32() {
        let program = compile_filter(&[Abi::X86_64, Abi::I386], Policy::default());
        let evaluate_x32 = |number| evaluate_filter(&program, Abi::X86_64, X32_BIT | number, &[]);
        assert_eq!(evaluate_x32(520), ALLOW, "execve");
        assert_eq!(evaluate_x32(41), DENY, "socket");
        assert_eq!(evaluate_x32(521), DENY, "ptrace");
        assert_eq!(evaluate_x32(514), fail_with(libc::ENOTTY), "ioctl");
        assert_eq!(evaluate_x32(548), fail_with(libc::ENOSYS), "unassigned");
    }
}
