//! Settings from `~/.perfconfig`.
