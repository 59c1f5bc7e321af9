//! Disassembly with the share of samples at each instruction.
