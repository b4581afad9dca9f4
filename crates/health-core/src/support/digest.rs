//! A hash that is the same in every release and on every host, since its values are stored.

/// FNV-1a, 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Digest(pub u64);

impl Digest {
    /// The hash of nothing.
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    /// The hash with these bytes appended.
    #[must_use]
    pub fn with(self, bytes: impl AsRef<[u8]>) -> Self {
        let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.as_ref().iter().fold(self.0, step))
    }

    /// Twelve hex digits, the shape of an entry's id.
    pub fn short(self) -> String {
        format!("{:012x}", (self.0 ^ (self.0 >> 48)) & 0xffff_ffff_ffff)
    }
}
