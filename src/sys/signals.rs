//! Signals that end or steer a command.
