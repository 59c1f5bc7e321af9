//! Threads and address spaces, as the side-band records describe them.
