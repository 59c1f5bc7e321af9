//! Unwind tables and the stack walker.
