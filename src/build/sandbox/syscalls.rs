//! The system call ABIs through which a process can enter the kernel, and their numbering.

use std::sync::LazyLock;

/// `__X32_SYSCALL_BIT`: x32 shares its audit architecture with x86-64, and sets this bit in the
/// system call number.
pub(crate) const X32_BIT: u32 = 0x4000_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abi {
    /// Includes x32.
    X86_64,
    I386,
    Arm64,
    Arm,
    Riscv64,
}

pub(crate) struct Syscall {
    pub(crate) name: &'static str,
    pub(crate) number: u32,
    /// The column of `syscalls.txt` that lists `number`.
    column: &'static str,
}

static SYSCALLS: LazyLock<Vec<Syscall>> = LazyLock::new(|| {
    let mut rows = include_str!("syscalls.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let header = rows.next().unwrap_or_default();
    let mut syscalls = Vec::new();
    for row in rows {
        let mut cells = row.split_whitespace();
        let name = cells.next().unwrap_or_default();
        for (column, cell) in header.split_whitespace().skip(1).zip(cells) {
            if let Ok(number) = cell.parse() {
                syscalls.push(Syscall { name, number, column });
            }
        }
    }
    syscalls
});

impl Abi {
    /// Returns the ABIs of this host's kernel, or none if their numbering is unknown.
    pub(crate) fn list_host_abis() -> &'static [Abi] {
        match std::env::consts::ARCH {
            "x86_64" | "x86" => &[Abi::X86_64, Abi::I386],
            "aarch64" | "arm" if cfg!(target_endian = "little") => &[Abi::Arm64, Abi::Arm],
            "riscv64" => &[Abi::Riscv64],
            _ => &[],
        }
    }

    /// The `AUDIT_ARCH_*` value that seccomp reports for this ABI.
    pub(crate) fn audit_architecture(self) -> u32 {
        match self {
            Abi::X86_64 => 0xc000_003e,
            Abi::I386 => 0x4000_0003,
            Abi::Arm64 => 0xc000_00b7,
            Abi::Arm => 0x4000_0028,
            Abi::Riscv64 => 0xc000_00f3,
        }
    }

    /// The size in bytes of the kernel's `long` for this ABI.
    pub(crate) fn word_size(self) -> usize {
        match self {
            Abi::I386 | Abi::Arm => 4,
            Abi::X86_64 | Abi::Arm64 | Abi::Riscv64 => 8,
        }
    }

    /// The numbers of old system calls that lie above the range that all ABIs share.
    pub(crate) fn private_numbers(self) -> Option<std::ops::Range<u32>> {
        match self {
            Abi::X86_64 => Some(512..548),
            Abi::Arm => Some(0xf_0000..0xf_0800),
            Abi::I386 | Abi::Arm64 | Abi::Riscv64 => None,
        }
    }

    /// Returns this ABI's entries of `syscalls.txt`. A number that x32 shares appears twice.
    pub(crate) fn list_syscalls(self) -> impl Iterator<Item = &'static Syscall> {
        let columns: &[&str] = match self {
            Abi::X86_64 => &["x86_64", "x32"],
            Abi::I386 => &["i386"],
            Abi::Arm64 | Abi::Riscv64 => &["generic"],
            Abi::Arm => &["arm"],
        };
        SYSCALLS.iter().filter(|syscall| columns.contains(&syscall.column))
    }
}
