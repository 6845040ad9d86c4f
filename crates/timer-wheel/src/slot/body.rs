//! Values in a slot's body: inline where they fit, and boxed otherwise.

use std::alloc::Layout;

use super::{Class, Slot};

pub(crate) const fn is_inline<V>() -> bool {
    Class::fitting(Layout::new::<V>(), Layout::new::<V>()).is_some()
}

const fn footprint<V>() -> Layout {
    if is_inline::<V>() { Layout::new::<V>() } else { Layout::new::<Box<V>>() }
}

/// The class of a slot that holds first an `A` and then a `B`.
pub(crate) const fn class_for<A, B>() -> Class {
    Class::fitting(footprint::<A>(), footprint::<B>()).expect("the largest class holds either")
}

// Each method requires that the caller owns the body (slot rules 1, 3, 4 and 5), and that the slot's class
// was chosen for `V`. Every class has room for a pointer.
impl Slot {
    unsafe fn body<V>(self) -> *mut V {
        if size_of::<V>() > 0 {
            // SAFETY: the page of a body that the caller owns is mapped.
            unsafe { self.header() }.body.with_mut(|_| ());
        }
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// # Safety
    ///
    /// See above. Whatever the body held is forgotten.
    pub(crate) unsafe fn write<V>(self, value: V) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { is_inline::<V>() } {
                self.body::<V>().write(value);
            } else {
                self.body::<Box<V>>().write(Box::new(value));
            }
        }
    }

    /// # Safety
    ///
    /// See above. The body holds a `V`, and holds nothing afterwards.
    pub(crate) unsafe fn read<V>(self) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            if const { is_inline::<V>() } {
                self.body::<V>().read()
            } else {
                *self.body::<Box<V>>().read()
            }
        }
    }

    /// # Safety
    ///
    /// See above. The body holds a `V` for all of `'a`.
    pub(crate) unsafe fn borrow<'a, V>(self) -> &'a mut V {
        // SAFETY: the caller's promise.
        unsafe {
            if const { is_inline::<V>() } {
                &mut *self.body::<V>()
            } else {
                &mut *self.body::<Box<V>>()
            }
        }
    }

    /// The function that drops a `V` in a body, unless there is nothing to do. It is safe to call
    /// where `read` is.
    pub(crate) const fn dropper<V>() -> Option<unsafe fn(Self)> {
        unsafe fn drop_body<V>(slot: Slot) {
            // SAFETY: the caller's promise.
            unsafe {
                if const { is_inline::<V>() } {
                    slot.body::<V>().drop_in_place();
                } else {
                    slot.body::<Box<V>>().drop_in_place();
                }
            }
        }
        if size_of::<V>() > 0 && !is_inline::<V>() || std::mem::needs_drop::<V>() {
            Some(drop_body::<V>)
        } else {
            None
        }
    }
}
