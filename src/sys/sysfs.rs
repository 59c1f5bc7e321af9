//! PMUs and topology, from `/sys`.
