//! Hints for the CPU's cache and for the allocator.

const LINE: usize = 64;

/// Starts bringing bytes into the cache, and does not wait for them.
#[inline(always)]
pub fn prefetch(bytes: &[u8]) {
    bytes.iter().step_by(LINE).for_each(prefetch_value);
}

/// The same for the cache line in which a value starts.
#[inline(always)]
pub fn prefetch_value<T>(value: &T) {
    let _line = std::ptr::from_ref(value);
    // SAFETY: the instruction is only a hint, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line.cast());
    }
    // SAFETY: the instruction is only a hint.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
    }
}

/// For a steady stream of blocks, whose pages would otherwise go back to the system and be faulted in again.
pub fn keep_freed() {
    // SAFETY: both are only thresholds. Setting either stops glibc from raising the other by itself.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
    }
}

/// Returns freed memory to the system. glibc otherwise keeps whatever lies below a block that is still in use.
pub fn release_unused() {
    // SAFETY: it changes no block that is in use.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
