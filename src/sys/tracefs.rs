//! The kernel's tracing file system.
