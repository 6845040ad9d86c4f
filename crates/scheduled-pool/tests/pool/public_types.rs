//! The traits that users rely on. Most of this is checked by compiling.

use std::cell::Cell;
use std::collections::HashSet;
use std::error::Error;
use std::fmt::Debug;
use std::future::Ready;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};

use scheduled_pool::*;

use crate::support::{HOUR, manual_pool};

macro_rules! implements {
    ($($type:ty),+ => $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: Debug + $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// `Send`, and nothing else that a handle could inherit.
type Awkward = (Cell<()>, PhantomPinned);

implements!(ScheduledPool, ManualClock, TaskRef, Repeat, Stats, Lateness => Clone + Send + Sync);
implements!(Job, JobStats => Clone + Send + Sync + UnwindSafe + RefUnwindSafe);
implements!(TaskRef => Eq + Hash);
implements!(TaskHandle<Awkward> => Send + Sync + Unpin + Future<Output = Result<Awkward, JoinError>>);
implements!(Clock => Clone + Send + Sync + Default + From<ManualClock>);
implements!(Sleep, Terminated => Send + Sync + Unpin + Future<Output = ()> + 'static);
implements!(Interval => Send + Unpin + futures_core::Stream<Item = Run>);
implements!(Repeat, Run, Clock => Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
implements!(Timeout<Ready<u8>> => Send + Future<Output = Result<u8, TimeoutError>>);
implements!(Builder, ThreadStart, Unstarted => Send);
implements!(Status, Missed, ScheduleError, TimeoutError => Copy + Eq);
implements!(Run, Next<u8>, TaskInfo, Invocation<'static> => Sized);
implements!(ScheduleError, TimeoutError => Into<std::io::Error>);
implements!(
    ScheduleError, TimeoutError, BuildError, JoinError, InvokeError<std::io::Error>
        => Error + Send + Sync + 'static
);

#[test]
fn handles_are_one_pointer_wide() {
    let sizes = [size_of::<Option<TaskRef>>(), size_of::<Option<TaskHandle<[u8; 99]>>>()];
    assert_eq!(sizes, [size_of::<usize>(); 2]);
}

#[test]
fn references_are_equal_when_their_tasks_are() {
    let (pool, _clock) = manual_pool(1);
    let tasks = [(); 3].map(|()| pool.schedule(HOUR, || ()).unwrap().cancel_on_drop());
    let twice: HashSet<_> = tasks.iter().chain(&tasks).map(TaskHandle::task_ref).collect();
    assert_eq!(twice.len(), 3);
}

#[test]
fn debug_output_names_the_type_and_the_state() {
    let (pool, clock) = manual_pool(1);
    let task = pool.schedule(HOUR, || || "a result that is not Debug").unwrap();
    let (sleep, timeout) = (pool.sleep(HOUR), pool.timeout(HOUR, std::future::ready(())));
    let values: [(&dyn Debug, &str); 10] = [
        (&pool, "ScheduledPool"),
        (&clock, "ManualClock"),
        (&task, "{{closure}}\", Pending)"),
        (&task.task_ref(), "TaskRef(\"pool::public_types::"),
        (&sleep, "Sleep"),
        (&timeout, "Timeout"),
        (&pool.stats(), "pending: 1"),
        (&pool.shutdown_now(), "Unstarted"),
        (&ScheduledPool::builder(), "Builder"),
        (&Repeat::fixed_rate(HOUR), "3600s"),
    ];
    for (value, expected) in values {
        assert!(format!("{value:?}").contains(expected), "{value:?}");
    }
}
