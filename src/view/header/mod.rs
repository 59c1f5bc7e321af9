//! A recording's header, as `--header` prints it.
