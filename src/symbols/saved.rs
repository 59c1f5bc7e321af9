//! The names that a recording carries with it.

#[derive(Debug, Default)]
pub struct SavedNames {}

impl SavedNames {
    /// From the bytes that end a recording, such as the whole mapped file. Empty if there is no trailer.
    pub fn read(_file: &[u8]) -> Self {
        Self {}
    }
}
