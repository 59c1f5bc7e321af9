//! What the hardware says about a sampled branch: the bit fields of the kernel's `perf_branch_entry`.

use super::sample::Branch;

impl Branch {
    #[inline]
    fn field(&self, first_bit: u32, width: u32) -> u64 {
        self.flags.get() >> first_bit & ((1 << width) - 1)
    }

    /// Neither this nor [`Self::is_predicted`] holds if the hardware does not say.
    pub fn is_mispredicted(&self) -> bool {
        self.field(0, 1) != 0
    }

    pub fn is_predicted(&self) -> bool {
        self.field(1, 1) != 0
    }

    pub fn is_in_transaction(&self) -> bool {
        self.field(2, 1) != 0
    }

    pub fn is_abort(&self) -> bool {
        self.field(3, 1) != 0
    }

    pub fn is_not_taken(&self) -> bool {
        self.field(33, 1) != 0
    }

    /// Since the branch before it. Zero if unknown.
    pub fn cycles(&self) -> u16 {
        self.field(4, 16) as u16
    }

    /// The bits that have no meaning yet.
    pub fn reserved(&self) -> u64 {
        self.field(34, 30)
    }

    /// Such as `COND` or `CALL`.
    pub fn kind(&self) -> Option<&'static str> {
        const KINDS: [&str; 22] = [
            "COND",
            "UNCOND",
            "IND",
            "CALL",
            "IND_CALL",
            "RET",
            "SYSCALL",
            "SYSRET",
            "COND_CALL",
            "COND_RET",
            "ERET",
            "IRQ",
            "SERROR",
            "NO_TX",
            "FAULT_ALGN",
            "FAULT_DATA",
            "FAULT_INST",
            "ARCH_1",
            "ARCH_2",
            "ARCH_3",
            "ARCH_4",
            "ARCH_5",
        ];
        // The last value of the first field hands over to a second.
        let number = match self.field(20, 4) {
            15 => 15 + self.field(26, 4),
            number => number,
        };
        KINDS.get(number.checked_sub(1)? as usize).copied()
    }

    pub fn speculation(&self) -> Option<&'static str> {
        [None, Some("SPEC_WRONG_PATH"), Some("NON_SPEC_CORRECT_PATH"), Some("SPEC_CORRECT_PATH")]
            [self.field(24, 2) as usize]
    }
}
