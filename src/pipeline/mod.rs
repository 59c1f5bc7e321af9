//! The parallel data path: records in, resolved samples out.
