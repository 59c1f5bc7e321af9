//! From a place in a binary to its function, line and instructions.
