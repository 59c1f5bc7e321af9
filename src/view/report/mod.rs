//! The tables and call trees of `report --stdio`.
