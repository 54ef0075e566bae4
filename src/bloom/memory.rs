//! Large zeroed arrays that are read at random.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// The unit in which the system hands out memory.
pub const PAGE: usize = 4096;

/// A zeroed, page-aligned array. Unlike a `Vec`, it goes back to the system when dropped.
pub struct Zeroed<T> {
    pages: MmapMut,
    item: PhantomData<T>,
}

impl<T: Pod> Zeroed<T> {
    /// Costs nothing until a page is touched.
    pub fn lazy(len: usize) -> Self {
        let bytes = len.saturating_mul(size_of::<T>());
        let pages = MmapMut::map_anon(bytes)
            .unwrap_or_else(|error| panic!("cannot allocate {bytes} bytes: {error}"));
        Self { pages, item: PhantomData }
    }

    /// For an array that will be used all over: takes it now, in huge pages, which spare the TLB.
    pub fn dense(len: usize) -> Self {
        let array = Self::lazy(len);
        array.prefer_huge_pages();
        // A page that is read before it is written faults twice, and interrupts every other thread.
        #[cfg(target_os = "linux")]
        let _ = array.pages.advise(memmap2::Advice::PopulateWrite);
        array
    }

    /// Only a hint: the array works without. Memory is then taken 2 MiB at a time.
    pub fn prefer_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        let _ = self.pages.advise(memmap2::Advice::HugePage);
    }

    pub fn bytes(&self) -> u64 {
        self.pages.len().next_multiple_of(PAGE) as u64
    }
}

impl<T: Pod> Deref for Zeroed<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages)
    }
}

impl<T: Pod> DerefMut for Zeroed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages)
    }
}

/// Maps a uniform hash onto `0..len`, keeping the order of hashes.
#[inline]
pub fn scale(hash: u64, len: usize) -> usize {
    ((u128::from(hash) * len as u128) >> 64) as usize
}

/// Starts loading the cache line of `item`, so that the misses of a batch overlap.
#[inline]
pub fn prefetch<T>(item: &T) {
    let address = std::ptr::from_ref(item).cast::<i8>();
    // SAFETY: a prefetch changes no state and cannot fault, and every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address, std::arch::x86_64::_MM_HINT_T0);
    }
    // SAFETY: a prefetch changes no state and cannot fault, and every AArch64 has PRFM.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}
