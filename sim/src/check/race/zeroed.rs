//! Tables as large as a buffer, of which a launch may use only a little.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// Clearing this much takes as long as making a mapping.
const MAPPED_BYTES: usize = 64 << 10;

/// A large one costs only the pages that are touched. An allocator would reuse the last launch's, and clear it all.
#[derive(Debug)]
pub(super) enum Zeroed<T> {
    Allocated(Vec<T>),
    Mapped(MmapMut),
}

impl<T: Pod> Zeroed<T> {
    pub fn new(length: usize) -> Self {
        let bytes = Some(length * size_of::<T>()).filter(|&bytes| bytes >= MAPPED_BYTES);
        let mapping = bytes.and_then(|bytes| MmapMut::map_anon(bytes).ok());
        mapping.map_or_else(|| Self::Allocated(bytemuck::zeroed_vec(length)), Self::Mapped)
    }
}

impl<T> Default for Zeroed<T> {
    fn default() -> Self {
        Self::Allocated(vec![])
    }
}

impl<T: Pod> Deref for Zeroed<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Allocated(items) => items,
            Self::Mapped(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T: Pod> DerefMut for Zeroed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Allocated(items) => items,
            Self::Mapped(bytes) => bytemuck::cast_slice_mut(bytes),
        }
    }
}
