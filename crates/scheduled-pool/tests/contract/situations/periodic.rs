use std::panic::resume_unwind;
use std::sync::mpsc;
use std::time::Duration;

use scheduled_pool::{Missed, Repeat, Run, ScheduledPool, Status, current};

use crate::support::{DropCounter, Gate, Log, build_manual, manual_pool, ms, secs};

#[test]
fn a_fixed_rate_meets_a_long_pause() {
    let made_up = (1..=11).map(secs).collect();
    let cases = [
        (Missed::Burst, made_up),
        (Missed::Skip, vec![secs(1), secs(11)]),
        (Missed::Delay, vec![secs(1), ms(11_500)]),
    ];
    for (policy, expected) in cases {
        let ((pool, clock), dues) = (manual_pool(1), Log::new());
        let (start, log) = (clock.now(), dues.clone());
        let plan = Repeat::fixed_rate(secs(1)).first_after(secs(1)).missed(policy);
        pool.schedule_repeating(plan, move |run: &Run| log.push(run.due() - start)).unwrap();
        clock.jump(ms(10_500));
        clock.advance(Duration::ZERO);
        assert_eq!(dues.entries().len(), expected.len() - 1, "{policy:?}");
        clock.advance(secs(1));
        assert_eq!(dues.entries(), expected, "{policy:?}");
    }
}

#[test]
fn a_thousand_late_starts_do_not_add_up() {
    let ((pool, clock), dues) = (manual_pool(1), Log::new());
    let (start, log) = (clock.now(), dues.clone());
    let plan = Repeat::fixed_rate(ms(10)).first_after(ms(10));
    pool.schedule_repeating(plan, move |run: &Run| log.push(run.due() - start)).unwrap();
    clock.jump(ms(3));
    for _ in 0..1_000 {
        clock.jump(ms(10));
        clock.advance(Duration::ZERO);
    }
    assert_eq!(dues.entries(), Vec::from_iter((1..=1_000).map(|n| ms(10 * n))));
}

#[test]
fn a_run_outlasts_its_period_beside_idle_workers() {
    let ((pool, clock), gate, log) = (manual_pool(4), Gate::new(), Log::new());
    pool.prestart().unwrap();
    let (enter, pass, leave) = (log.task("enter"), gate.task(), log.task("leave"));
    let body = move || {
        enter();
        pass();
        leave();
    };
    pool.schedule_at_fixed_rate(Duration::ZERO, ms(100), body).unwrap();
    gate.wait_reached();
    clock.jump(ms(350));
    // Any second run would come before this.
    pool.execute(|| ()).unwrap().join().unwrap();
    assert_eq!((log.entries(), pool.stats().running), (vec!["enter"], 1));
    gate.open();
    clock.advance(ms(50));
    assert_eq!(log.entries(), ["enter", "leave"].repeat(5));
}

#[test]
fn the_third_run_panics() {
    let ((report, reports), drops, others) = (mpsc::channel(), DropCounter::new(), Log::new());
    let builder = ScheduledPool::builder().workers(1);
    let (pool, clock) = build_manual(builder.on_panic(move |task, panic| {
        report.send((task.clone(), panic.downcast_ref::<u64>().copied())).unwrap();
    }));
    let counted = drops.task();
    let body = move |run: &Run| match run.number() {
        2 => resume_unwind(Box::new(run.number())),
        _ => counted(),
    };
    let series = pool.schedule_repeating(Repeat::fixed_rate(secs(1)), body).unwrap();
    pool.schedule_at_fixed_rate(secs(1), secs(1), others.task(())).unwrap();
    clock.advance(secs(10));
    assert_eq!(Vec::from_iter(reports.try_iter()), [(series.task_ref(), Some(2))]);
    assert_eq!((series.status(), drops.count()), (Status::Panicked, 1));
    assert_eq!((pool.stats().panics, pool.stats().runs, others.entries().len()), (1, 13, 10));
    assert_eq!(series.join().unwrap_err().into_panic().unwrap().downcast_ref(), Some(&2_u64));
}

#[test]
fn a_series_is_cancelled_from_inside_a_run() {
    let ((pool, clock), drops, log) = (manual_pool(2), DropCounter::new(), Log::new());
    let (counted, answers) = (drops.task(), log.clone());
    let body = move || {
        let task = current::task().unwrap();
        answers.push([task.cancel(), task.cancel(), current::stop_requested()]);
        counted();
    };
    let series = pool.schedule_at_fixed_rate(secs(1), secs(1), body).unwrap();
    clock.advance(secs(10));
    assert_eq!(log.entries(), [[true, false, true]]);
    assert_eq!((series.status(), drops.count()), (Status::Cancelled, 1));
}

#[test]
fn a_series_is_cancelled_from_outside_during_a_run() {
    let ((pool, clock), drops, gate) = (manual_pool(2), DropCounter::new(), Gate::new());
    let (counted, pass) = (drops.task(), gate.task());
    let body = move || {
        pass();
        counted();
    };
    let series = pool.schedule_with_fixed_delay(Duration::ZERO, secs(1), body).unwrap();
    gate.wait_reached();
    assert!(series.cancel());
    assert_eq!((series.status(), drops.count()), (Status::Running, 0));
    gate.open();
    clock.advance(secs(10));
    assert_eq!((series.status(), drops.count(), pool.stats().runs), (Status::Cancelled, 1, 1));
}
