//! The user's locale.
