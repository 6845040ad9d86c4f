//! The wakers of a timer. Most timers never have one, so they take no room in the slot: the first
//! swaps the slot's vtable pointer for a pointer to a box that holds both.
//!
//! A waker is stored first and then announced in the slot's state, where that is ordered with the
//! end. No waker is cloned, woken or dropped under a lock: that is users' code.

use std::mem;
use std::sync::PoisonError;
use std::task::Waker;

use crate::contain::contain;
use crate::lock::TryLock;
use crate::sync::{AtomicBool, AtomicPtr, Mutex, Ordering};

/// Set in a pointer that leads to a `Watch`.
const INFLATED: usize = 1;

#[derive(Default)]
pub(crate) struct VtableCell(AtomicPtr<()>);

pub(crate) struct Watch {
    vtable: *const (),
    /// Only the owner and the thread that has ended the timer come here, and neither waits. If they
    /// meet, the owner is giving its waker up or is about to see the end for itself.
    owner: TryLock<Option<Waker>>,
    has_others: AtomicBool,
    others: Mutex<Vec<Waker>>,
}

// A `&VtableCell` is only reached through a reference to its slot, which keeps the `Watch` alive.
impl VtableCell {
    /// `vtable` must be aligned to two bytes or more.
    #[inline]
    pub(crate) fn set(&self, vtable: *const ()) {
        self.0.store(vtable.cast_mut(), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> *const () {
        // Unmodelled: it guards `watch.vtable`, a plain field that loom cannot see.
        let pointer = self.0.load(Ordering::Acquire);
        self.follow(pointer).map_or(pointer.cast_const(), |watch| watch.vtable)
    }

    #[inline]
    pub(crate) fn watch(&self) -> Option<&Watch> {
        self.follow(self.0.load(Ordering::Acquire))
    }

    #[inline]
    fn follow(&self, pointer: *mut ()) -> Option<&Watch> {
        // SAFETY: `inflate` made the pointer, and the box lives until the slot is freed.
        untag(pointer).map(|watch| unsafe { &*watch })
    }

    /// The watch, which is made if there is none.
    pub(crate) fn inflate(&self) -> &Watch {
        let mut pointer = self.0.load(Ordering::Acquire);
        if untag(pointer).is_none() {
            let new = Box::into_raw(Box::new(Watch {
                vtable: pointer,
                owner: TryLock::new(None),
                has_others: AtomicBool::new(false),
                others: Mutex::default(),
            }));
            let tagged = new.map_addr(|address| address | INFLATED).cast();
            match self.0.compare_exchange(pointer, tagged, Ordering::Release, Ordering::Acquire) {
                Ok(_) => pointer = tagged,
                Err(winner) => {
                    // SAFETY: nobody else has seen it.
                    drop(unsafe { Box::from_raw(new) });
                    pointer = winner;
                }
            }
        }
        self.follow(pointer).expect("only inflating changes the pointer")
    }

    /// # Safety
    ///
    /// The slot is being freed.
    #[inline]
    pub(crate) unsafe fn deflate(&self) {
        if let Some(watch) = untag(self.0.load(Ordering::Relaxed)) {
            // SAFETY: `inflate` made the box, and no reference to the slot is left.
            unsafe { Box::from_raw(watch) }.discard();
        }
    }
}

#[inline]
fn untag(pointer: *mut ()) -> Option<*mut Watch> {
    (pointer.addr() & INFLATED != 0).then(|| pointer.map_addr(|address| address - INFLATED).cast())
}

impl Watch {
    #[inline(never)]
    fn discard(self: Box<Self>) {
        contain(|| drop(self));
    }

    pub(crate) fn set_owner(&self, mut waker: Option<Waker>) {
        if let Some(mut stored) = self.owner.try_lock() {
            mem::swap(&mut *stored, &mut waker);
        }
        contain(|| drop(waker));
    }

    pub(crate) fn wake_owner(&self) {
        let waker = self.owner.try_lock().and_then(|mut stored| stored.take());
        contain(|| waker.map(Waker::wake));
    }

    fn with_others<R>(&self, f: impl FnOnce(&mut Vec<Waker>) -> R) -> R {
        f(&mut self.others.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn add_other(&self, waker: Waker) {
        self.with_others(|others| others.push(waker));
        self.has_others.store(true, Ordering::Relaxed);
    }

    /// Forgets the copies of `waker`, known by their data since vtables can be duplicated.
    pub(crate) fn remove_other(&self, waker: &Waker) {
        let _removed: Vec<_> = self.with_others(|others| {
            let (removed, kept) = others.drain(..).partition(|other| other.data() == waker.data());
            *others = kept;
            removed
        });
    }

    pub(crate) fn wake_others(&self) {
        if self.has_others.load(Ordering::Relaxed) {
            for waker in self.with_others(mem::take) {
                contain(|| waker.wake());
            }
        }
    }
}
