//! Opening and mapping files that a recording names.
