//! A helper process that outlives rperf, however it ends.
