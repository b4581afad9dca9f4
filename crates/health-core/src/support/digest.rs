//! A hash that is the same in every release and on every host, since its values are stored.

use std::hash::Hasher;

use fnv::FnvHasher;

/// FNV-1a, 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Digest(pub u64);

impl Digest {
    /// The hash of nothing.
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    /// The hash with these bytes appended.
    #[must_use]
    pub fn with(self, bytes: impl AsRef<[u8]>) -> Self {
        let mut hasher = FnvHasher::with_key(self.0);
        hasher.write(bytes.as_ref());
        Self(hasher.finish())
    }

    /// Twelve hex digits, the shape of an entry's id.
    pub fn short(self) -> String {
        format!("{:012x}", (self.0 ^ (self.0 >> 48)) & 0xffff_ffff_ffff)
    }
}

#[cfg(test)]
#[test]
fn stored_values_stay_the_same() {
    // The published test vector for "foobar".
    let digest = Digest::EMPTY.with("foo").with("bar");
    assert_eq!((digest.0, &*digest.short()), (0x8594_4171_f739_67e8, "4171f739e27c"));
}
