//! Processes and threads, from `/proc`.
