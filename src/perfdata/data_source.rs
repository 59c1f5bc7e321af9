//! Where a sampled memory access found its data.
