//! Counter values as `stat` prints them.
