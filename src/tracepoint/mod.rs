//! Tracepoint formats and their `print fmt`.
