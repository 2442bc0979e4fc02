#[cfg(CONFIG_IN_RUST)]
pub const LEVEL: u32 = 1;
