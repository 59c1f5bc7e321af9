//! The kernel's sample rings.
