//! Samples summed by stack, and the rows and call trees made from them.
