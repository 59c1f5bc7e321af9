//! The table of `rperf diff`.
