//! The wakers of a timer. Most timers never have one, so they take no room in the slot: the first
//! swaps the slot's vtable pointer for a pointer to a box that holds both.

use std::sync::PoisonError;
use std::task::Waker;

use crate::contain::contain;
use crate::sync::{AtomicPtr, Mutex, Ordering};

/// Set in a pointer that leads to a `Watch`.
const INFLATED: usize = 1;

#[derive(Default)]
pub(crate) struct VtableCell(AtomicPtr<()>);

pub(crate) struct Watch {
    vtable: *const (),
    /// No waker is cloned, woken or dropped under this lock: that is users' code.
    wakers: Mutex<Wakers>,
}

#[derive(Default)]
struct Wakers {
    owner: Option<Waker>,
    others: Vec<Waker>,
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
        let pointer = self.0.load(Ordering::Acquire);
        self.follow(pointer).map_or(pointer.cast_const(), |watch| watch.vtable)
    }

    pub(crate) fn watch(&self) -> Option<&Watch> {
        self.follow(self.0.load(Ordering::Acquire))
    }

    #[inline]
    fn follow(&self, pointer: *mut ()) -> Option<&Watch> {
        // SAFETY: `register` made the pointer, and the box lives until the slot is freed.
        untag(pointer).map(|watch| unsafe { &*watch })
    }

    /// Stores a waker: the owner's in place of its last one, anyone else's beside the others.
    pub(crate) fn register(&self, waker: Waker, is_owner: bool) {
        let mut wakers = Wakers::default();
        wakers.add(waker, is_owner);
        let pointer = self.0.load(Ordering::Acquire);
        if let Some(watch) = self.follow(pointer) {
            return watch.merge(wakers);
        }
        let new = Box::into_raw(Box::new(Watch { vtable: pointer, wakers: Mutex::new(wakers) }));
        let tagged = new.map_addr(|address| address | INFLATED).cast();
        if let Err(winner) =
            self.0.compare_exchange(pointer, tagged, Ordering::Release, Ordering::Acquire)
        {
            // SAFETY: nobody else has seen it.
            let loser = unsafe { Box::from_raw(new) };
            self.follow(winner).expect("only inflating changes it").merge(loser.take());
        }
    }

    /// # Safety
    ///
    /// The slot is being freed.
    pub(crate) unsafe fn deflate(&self) {
        if let Some(watch) = untag(self.0.load(Ordering::Relaxed)) {
            // SAFETY: `register` made the box, and no reference to the slot is left.
            contain(|| drop(unsafe { Box::from_raw(watch) }));
        }
    }
}

#[inline]
fn untag(pointer: *mut ()) -> Option<*mut Watch> {
    (pointer.addr() & INFLATED != 0).then(|| pointer.map_addr(|address| address - INFLATED).cast())
}

impl Wakers {
    fn add(&mut self, waker: Waker, is_owner: bool) {
        if is_owner {
            self.owner = Some(waker);
        } else {
            self.others.push(waker);
        }
    }
}

impl Watch {
    fn with<R>(&self, f: impl FnOnce(&mut Wakers) -> R) -> R {
        f(&mut self.wakers.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn take(&self) -> Wakers {
        self.with(std::mem::take)
    }

    fn merge(&self, mut new: Wakers) {
        let replaced = self.with(|wakers| {
            wakers.others.append(&mut new.others);
            new.owner.and_then(|waker| wakers.owner.replace(waker))
        });
        contain(|| drop(replaced));
    }

    /// Wakes and forgets every waker.
    pub(crate) fn wake_all(&self) {
        let Wakers { owner, others } = self.take();
        for waker in owner.into_iter().chain(others) {
            contain(|| waker.wake());
        }
    }

    /// Forgets the copies of `waker`.
    pub(crate) fn remove(&self, waker: &Waker) {
        let _removed: Vec<_> = self.with(|wakers| {
            let (removed, kept) = wakers.others.drain(..).partition(|w| w.data() == waker.data());
            wakers.others = kept;
            removed
        });
    }

    /// Forgets the owner's waker. Rather than wait for the lock, it leaves that to the end.
    pub(crate) fn forget_owner(&self) {
        let waker = self.wakers.try_lock().ok().and_then(|mut wakers| wakers.owner.take());
        contain(|| drop(waker));
    }
}
