//! One text entry per sample.
