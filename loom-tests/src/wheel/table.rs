//! The page table: segments that are appended, and page numbers that are used again.

use super::*;
use crate::harness::{beside, mapped_pages, model, race};

/// Adds a timer without marking it, so that only its allocation races.
fn queue(timers: &Timers) -> Owner {
    timers.insert_queued(Once('x', Token::new())).unwrap().0
}

/// Fills the first page, and leaves a second one empty and waiting for a trim. This thread last
/// took slots from the second, and will look there first.
fn a_page_to_retire(timers: &Timers) -> [Owner; 2] {
    let owners = [(); 4].map(|()| queue(timers));
    let replace_first_page = || {
        // The first two fill the cache, so the others go to their page.
        free(owners);
        [(); 2].map(|()| queue(timers))
    };
    beside(|| (), replace_first_page).1
}

#[test]
fn two_threads_that_append_a_segment_agree_on_one() {
    model(2, || {
        let timers = timers();
        let _first_segment = [(); 4].map(|()| queue(&timers));
        let _owners = race(|| queue(&timers), || queue(&timers));
        assert_eq!(timers.find(|_, _| true).len(), 6);
    });
}

#[test]
fn a_segment_that_is_appended_during_a_drain_loses_no_mark() {
    model(2, || {
        let timers = timers();
        let _first_segment = [10, NEVER, NEVER, NEVER].map(|at| insert(&timers, 'a', at));
        let (_b, _) = beside(|| insert(&timers, 'b', 20), || assert!(fire(&timers, 10)));
        assert_eq!(fire_all(&timers, 20), "ab");
    });
}

#[test]
fn retiring_a_page_does_not_remove_the_next_one_with_its_number() {
    model(3, || {
        let timers = timers();
        let _first_page = a_page_to_retire(&timers);
        let _owner = race(|| fire(&timers, 0), || queue(&timers));
        assert_eq!(timers.find(|_, _| true).len(), 3);
    });
}

#[test]
fn a_thread_that_remembers_a_retired_page_finds_the_next_one_whole() {
    model(2, || {
        let timers = timers();
        let _first_page = a_page_to_retire(&timers);
        assert!(!fire(&timers, 0));
        assert_eq!(mapped_pages(), 1);
        let _owners = race(|| queue(&timers), || [(); 2].map(|()| queue(&timers)));
        assert_eq!(timers.find(|_, _| true).len(), 5);
    });
}
