//! `invoke_all` and `invoke_any`.

use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{InvokeError, ScheduleError, ScheduledPool, current};

use crate::common::{fail, join, panic_message, terminate};
use crate::support::{Gate, HOUR, Log, block_worker, eventually, manual_pool, ms};

type Task<T> = Box<dyn FnOnce() -> T + Send>;

type Attempt = Result<u32, &'static str>;

/// Runs `check` without a limit and with one that is never reached.
fn with_and_without_a_limit(workers: usize, check: impl Fn(&ScheduledPool, Option<Duration>)) {
    for limit in [None, Some(HOUR), Some(Duration::MAX)] {
        check(&ScheduledPool::new(workers), limit);
    }
}

#[test]
fn all_of_no_tasks_is_an_empty_list() {
    with_and_without_a_limit(1, |pool, limit| {
        assert!(pool.invoke_all(Vec::<fn()>::new(), limit).unwrap().is_empty());
    });
}

#[test]
fn all_gives_values_in_input_order_whichever_ends_first() {
    with_and_without_a_limit(2, |pool, limit| {
        let first = || {
            eventually(|| current::pool().unwrap().stats().runs == 1);
            1
        };
        let results = pool.invoke_all([first, || 2], limit).unwrap();
        assert_eq!(results.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [1, 2]);
    });
}

#[test]
fn all_reports_a_panic_in_its_place_and_waits_for_the_rest() {
    with_and_without_a_limit(1, |pool, limit| {
        let mut sole = pool.invoke_all([|| fail::<()>("sole")], limit).unwrap();
        assert_eq!(panic_message(sole.remove(0).unwrap_err()), "sole");
        let results = pool.invoke_all([|| 1, || fail("second"), || 3], limit).unwrap();
        let results: Vec<_> = results.into_iter().map(|end| end.map_err(panic_message)).collect();
        assert_eq!(results, [Ok(1), Err("second"), Ok(3)]);
    });
}

#[test]
fn all_at_its_limit_keeps_finished_values_and_cancels_the_rest_without_waiting() {
    let pool = ScheduledPool::new(2);
    let (gate, stops) = (Gate::new(), Log::new());
    let (pass, log) = (gate.task(), stops.clone());
    let blocked = move || {
        pass();
        log.push(current::stop_requested());
        2
    };
    let tasks: [Task<u32>; 3] = [Box::new(|| 1), Box::new(blocked), Box::new(|| 3)];
    // The call draws on the iterator before it waits, so the limit cannot beat the quick tasks.
    let settle = std::iter::from_fn(|| {
        gate.wait_reached();
        join(pool.execute(|| ()).unwrap()).unwrap();
        None
    });
    let results = pool.invoke_all(tasks.into_iter().chain(settle), Some(ms(5))).unwrap();
    let results: Vec<_> =
        results.into_iter().map(|end| end.map_err(|e| e.is_cancelled())).collect();
    assert_eq!(results, [Ok(1), Err(true), Ok(3)]);
    gate.open();
    terminate(&pool);
    assert_eq!(stops.entries(), [true]);
}

#[test]
fn limits_are_in_real_time_and_cancel_queued_tasks() {
    let (pool, _clock) = manual_pool(1);
    let blocker = block_worker(&pool);
    let before = Instant::now();
    let all = pool.invoke_all([|| (); 2], Some(ms(5))).unwrap();
    assert!(all.len() == 2 && all.into_iter().all(|end| end.unwrap_err().is_cancelled()));
    let any = pool.invoke_any([|| Attempt::Ok(1); 2], Some(ms(5)));
    assert!(matches!(any, Err(InvokeError::Elapsed)));
    assert!(before.elapsed() >= ms(10));
    assert_eq!((pool.stats().pending, pool.stats().cancelled), (0, 4));
    blocker.release();
}

#[test]
fn both_return_when_shutdown_now_drains_their_tasks() {
    let pool = ScheduledPool::new(1);
    let _blocker = block_worker(&pool);
    thread::scope(|scope| {
        let all = scope.spawn(|| pool.invoke_all([|| ()], None));
        let any = scope.spawn(|| pool.invoke_any([|| Attempt::Ok(1)], None));
        eventually(|| pool.stats().pending == 2);
        drop(pool.shutdown_now());
        assert!(all.join().unwrap().unwrap().remove(0).unwrap_err().is_cancelled());
        assert!(matches!(any.join().unwrap(), Err(InvokeError::Ended(end)) if end.is_cancelled()));
    });
}

#[test]
fn rejection_cancels_the_tasks_already_accepted() {
    let pool = ScheduledPool::builder().workers(1).max_tasks(3).build().unwrap();
    let blocker = block_worker(&pool);
    assert_eq!(pool.invoke_all([|| (); 3], None).unwrap_err(), ScheduleError::Full);
    let any = pool.invoke_any([|| Attempt::Ok(1); 3], None);
    assert!(matches!(any, Err(InvokeError::Rejected(ScheduleError::Full))));
    assert_eq!((pool.stats().pending, pool.stats().cancelled), (0, 4));
    blocker.release();
}

#[test]
fn any_of_no_tasks_is_an_error() {
    with_and_without_a_limit(1, |pool, limit| {
        let result = pool.invoke_any(Vec::<fn() -> Attempt>::new(), limit);
        assert!(matches!(result, Err(InvokeError::Empty)));
    });
}

#[test]
fn any_gives_the_first_success_despite_earlier_failures() {
    with_and_without_a_limit(1, |pool, limit| {
        let tasks: [fn() -> Attempt; 4] = [|| Err("first"), || fail("second"), || Ok(3), || Ok(4)];
        assert_eq!(pool.invoke_any(tasks, limit).unwrap(), 3);
    });
}

#[test]
fn any_gives_the_last_failure_if_none_succeeds() {
    let [error, panic]: [fn() -> Attempt; 2] = [|| Err("error"), || fail("panic")];
    with_and_without_a_limit(1, |pool, limit| {
        for tasks in [vec![error], vec![panic, error]] {
            assert!(matches!(pool.invoke_any(tasks, limit), Err(InvokeError::Failed("error"))));
        }
        for tasks in [vec![panic], vec![error, panic]] {
            let Err(InvokeError::Ended(end)) = pool.invoke_any(tasks, limit) else { panic!() };
            assert_eq!(panic_message(end), "panic");
        }
    });
}

#[test]
fn any_asks_the_losers_to_stop_and_does_not_wait_for_them() {
    with_and_without_a_limit(2, |pool, limit| {
        let (gate, stops) = (Gate::new(), Log::new());
        let (pass, watched, log) = (gate.task(), gate.clone(), stops.clone());
        let loser = move || {
            pass();
            log.push(current::stop_requested());
            Ok(1)
        };
        let winner = move || {
            watched.wait_reached();
            Ok(2)
        };
        let tasks: [Task<Attempt>; 2] = [Box::new(loser), Box::new(winner)];
        assert_eq!(pool.invoke_any(tasks, limit).unwrap(), 2);
        gate.open();
        terminate(pool);
        assert_eq!(stops.entries(), [true]);
    });
}

#[test]
fn invoke_any_gives_the_first_success_even_while_it_is_still_submitting() {
    let pool = ScheduledPool::new(2);
    let pool_is_at = |pending, running| {
        let stats = pool.stats();
        (stats.pending, stats.running) == (pending, running)
    };
    let (release, released) = crossbeam_channel::bounded::<()>(0);
    let mut release = Some(release);
    // Task 1 ends, and then task 0, before the iterator says that there are no more.
    let tasks = (0..3).map_while(|index| {
        if index == 2 {
            eventually(|| pool_is_at(0, 1));
            // Only the worker of task 1 is free, and it has made that end visible by now.
            pool.execute(|| ()).unwrap().wait();
            release.take();
            eventually(|| pool_is_at(0, 0));
            return None;
        }
        let released = released.clone();
        Some(move || {
            if index == 0 {
                released.recv().unwrap_err();
            }
            Ok::<_, ()>(index)
        })
    });
    assert_eq!(pool.invoke_any(tasks, None).unwrap(), 1);
}
