//! The flags of a sampled branch.
