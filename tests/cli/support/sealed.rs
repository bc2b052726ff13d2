//! Files that sops has encrypted.

use super::{SOPS, World};

/// A key pair made for these tests. It protects nothing.
pub const AGE_RECIPIENT: &str = "age14snd5flneexrqth6xpy8dmn00uyhx3ds54rzche76w5jw4f8pd4qgx889a";
pub const AGE_IDENTITY: &str =
    "AGE-SECRET-KEY-1XZPV54UCH0SFPQ7HWNEK3LFRSAD9DD7ZV8QFSQ9UGN0LG974GATS6AJSU4";

impl World {
    /// Writes an encrypted file, and gives later commands sops and the key.
    pub fn write_sealed(&self, path: &str, text: &str) {
        self.write(path, text);
        let args = format!("--encrypt --in-place --age {AGE_RECIPIENT} {path}");
        self.tool(SOPS, &args).ok();
        self.provide(SOPS);
        self.set_env("SOPS_AGE_KEY", AGE_IDENTITY);
    }
}
