//! The command that rperf starts and measures.
