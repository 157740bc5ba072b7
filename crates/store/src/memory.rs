//! Keeps large lists out of the allocator's heaps.
//!
//! glibc has a heap for each thread, and rarely returns freed memory from one. Segments are filled by one thread
//! and replaced by another, so the process would grow to several times its cap. An allocation of over 32 MB is
//! always a mapping of its own, even after it shrinks, and only the pages that are written take memory.

/// Just over glibc's `DEFAULT_MMAP_THRESHOLD_MAX`.
const MAPPED_BYTES: usize = 33 << 20;
pub const WORTH_MAPPING: usize = 256 << 10;

/// Where address space is rationed this does nothing, and the list grows as usual.
pub fn map<T>(list: &mut Vec<T>) {
    list.try_reserve_exact((MAPPED_BYTES / size_of::<T>()).saturating_sub(list.len())).ok();
}

pub fn map_text(text: &mut String) {
    text.try_reserve_exact(MAPPED_BYTES.saturating_sub(text.len())).ok();
}
