//! Setting up, reading and removing a kernel trace.
