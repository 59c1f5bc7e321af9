//! Tests of unwind.
