//! Opening events on targets, draining their rings and describing what already runs.
