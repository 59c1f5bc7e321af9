//! Raw records, as `-D` prints them.
