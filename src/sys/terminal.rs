//! The state of the terminal.
