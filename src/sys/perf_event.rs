//! Perf event descriptors.
