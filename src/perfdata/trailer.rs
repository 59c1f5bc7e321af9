//! rperf's own data after the feature sections, which perf ignores.
