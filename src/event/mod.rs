//! The event grammar, PMUs and event tables.
