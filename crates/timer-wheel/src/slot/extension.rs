//! What only a few timers have: wakers, and a name of their own. These take no room in the slot.
//! The first of them swaps the slot's vtable pointer for a pointer to a box that holds them all.
//!
//! No waker is cloned, woken or dropped under the lock, because that is users' code.

use std::mem::{self, MaybeUninit};
use std::sync::Arc;
use std::task::Waker;

use executor_core::contain;

use crate::sync::{AtomicPtr, Mutex, Ordering, UnsafeCell, unpoisoned};

/// Set in a pointer that leads to an `Extension`. A vtable's alignment leaves this bit clear.
const EXTENDED: usize = 1;

#[derive(Default)]
pub(crate) struct VtableCell(AtomicPtr<()>);

pub(crate) struct Extension {
    vtable: *const (),
    pub(crate) name: Option<Arc<str>>,
    /// See slot rule 5.
    pub(crate) owner_waker: UnsafeCell<MaybeUninit<Waker>>,
    waiters: Mutex<Vec<Waker>>,
}

impl VtableCell {
    /// For the thread that fills the slot.
    #[inline]
    pub(crate) fn init(&self, vtable: *const (), name: Option<Arc<str>>) {
        let pointer = if name.is_some() { Extension::boxed(vtable, name) } else { vtable };
        self.0.store(pointer.cast_mut(), Ordering::Relaxed);
    }

    /// The vtable, and the extension if there is one.
    ///
    /// # Safety
    ///
    /// The caller has a reference to the slot, which keeps the extension alive.
    #[inline]
    pub(crate) unsafe fn get(&self) -> (*const (), Option<&Extension>) {
        let pointer = self.0.load(Ordering::Acquire);
        // SAFETY: the caller's promise, and `Extension::boxed` made the pointer.
        let extension = untag(pointer).map(|extension| unsafe { &*extension });
        (extension.map_or(pointer, |extension| extension.vtable), extension)
    }

    /// # Safety
    ///
    /// As for `get`.
    pub(crate) unsafe fn get_or_init(&self) -> &Extension {
        loop {
            // SAFETY: the caller's promise.
            let (vtable, extension) = unsafe { self.get() };
            if let Some(extension) = extension {
                return extension;
            }
            let (old, new) = (vtable.cast_mut(), Extension::boxed(vtable, None).cast_mut());
            if self.0.compare_exchange(old, new, Ordering::Release, Ordering::Relaxed).is_err() {
                // SAFETY: nobody else has seen it.
                unsafe { free(new) };
            }
        }
    }

    /// # Safety
    ///
    /// The slot is being freed.
    #[inline]
    pub(crate) unsafe fn free_extension(&self) {
        let pointer = self.0.load(Ordering::Relaxed);
        if untag(pointer).is_some() {
            // SAFETY: no reference to the slot is left.
            unsafe { free(pointer) };
        }
    }
}

fn untag(pointer: *mut ()) -> Option<*mut Extension> {
    (pointer.addr() & EXTENDED != 0).then(|| pointer.map_addr(|address| address - EXTENDED).cast())
}

/// # Safety
///
/// `Extension::boxed` made the pointer, and it is not used again.
unsafe fn free(pointer: *mut ()) {
    // SAFETY: the caller's promise.
    let extension = unsafe { Box::from_raw(untag(pointer).expect("the pointer is tagged")) };
    for waker in unpoisoned(extension.waiters.into_inner()) {
        contain(|| drop(waker));
    }
}

impl Extension {
    fn boxed(vtable: *const (), name: Option<Arc<str>>) -> *const () {
        let owner_waker = UnsafeCell::new(MaybeUninit::uninit());
        let extension = Box::new(Self { vtable, name, owner_waker, waiters: Mutex::default() });
        Box::into_raw(extension).map_addr(|address| address | EXTENDED).cast()
    }

    pub(crate) fn add_waiter(&self, waker: Waker) {
        unpoisoned(self.waiters.lock()).push(waker);
    }

    /// Forgets the copies of `waker`, known by their data since vtables can be duplicated.
    pub(crate) fn remove_waiter(&self, waker: &Waker) {
        let is_copy = |other: &mut Waker| other.data() == waker.data();
        let _removed: Vec<_> = unpoisoned(self.waiters.lock()).extract_if(.., is_copy).collect();
    }

    pub(crate) fn wake_waiters(&self) {
        let waiters = mem::take(&mut *unpoisoned(self.waiters.lock()));
        for waker in waiters {
            contain(|| waker.wake());
        }
    }
}
