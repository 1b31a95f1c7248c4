//! A buffer that starts on a cache line, since a vector that lies across two takes twice as long.

use std::ops::{Deref, DerefMut, Range};

const CACHE_LINE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Aligned<T> {
    values: Vec<T>,
    used: Range<usize>,
}

impl<T: Copy + Default> Aligned<T> {
    pub fn zeros(len: usize) -> Self {
        let mut buffer = Aligned::default();
        buffer.reuse(len);
        buffer
    }

    /// Sets the length. The values are left over from earlier uses, so each must be written.
    pub fn reuse(&mut self, len: usize) {
        let spare = CACHE_LINE_BYTES / size_of::<T>();
        if self.values.len() < len + spare {
            self.values = vec![T::default(); len + spare];
        }
        let start = self.values.as_ptr().align_offset(CACHE_LINE_BYTES).min(spare);
        self.used = start..start + len;
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values[self.used.clone()]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.used.clone()]
    }
}
