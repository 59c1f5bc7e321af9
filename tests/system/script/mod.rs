//! `script`, `evlist`, `buildid-list` and headers, against perf.

mod compare;
mod options;
mod programs;
mod recordings;
