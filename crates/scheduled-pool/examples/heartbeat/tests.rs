use scheduled_pool::ManualClock;

use super::*;

const PERIOD: Duration = Duration::from_secs(4);
const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn an_hour_on_the_manual_clock() -> Result<(), Box<dyn Error>> {
    let clock = ManualClock::new();
    let (pool, start) = (traced_pool().clock(clock.clone()).build()?, clock.now());
    let registry = Registry::new(&pool, PATIENCE * PERIOD);
    let registrations = SERVICES.map(|service| service.start(&pool, registry.clone(), PERIOD));
    let times = |name, event| -> Vec<_> {
        registry.times(name, event).into_iter().map(|time| time - start).collect()
    };

    clock.advance(HOUR);

    // Retries wait 1, 2 and 4 seconds, which is the cap.
    assert_eq!(times("search", Event::Refused), [8, 9, 11, 15].map(Duration::from_secs));
    assert_eq!(times("search", Event::Registered), [Duration::from_secs(19)]);
    assert_eq!(times("billing", Event::Registered), [2 * PERIOD]);

    // Jitter brings beats forward by up to a fifth of a period, and they do not drift.
    let beats = times("billing", Event::Beat);
    assert_eq!(beats.len(), 898);
    let on_grid = || (3..).map(|n| n * PERIOD).zip(beats.iter().copied());
    assert!(on_grid().all(|(point, beat)| (point - PERIOD / 5..=point).contains(&beat)));
    assert!(on_grid().any(|(point, beat)| beat < point));

    let last_beats = times("mailer", Event::Beat);
    assert_eq!(last_beats.len(), 3);
    assert_eq!(times("mailer", Event::Evicted), [last_beats[2] + PATIENCE * PERIOD]);

    let mut heartbeats = Vec::new();
    for registration in registrations {
        heartbeats.push(registration?.join()??);
    }
    assert!(shut_down(&pool, &registry, &heartbeats, Duration::from_secs(60))?);
    for name in ["billing", "search"] {
        assert_eq!((times(name, Event::Evicted), times(name, Event::Left)), (vec![], vec![HOUR]));
    }
    Ok(())
}

#[test]
fn a_task_runs_in_the_span_that_scheduled_it() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_test_writer().init();
    let (pool, span) = (traced_pool().build()?, SERVICES[0].span());
    let inside = span.in_scope(|| pool.execute(|| Span::current().id()))?;
    let outside = pool.execute(|| Span::current().id())?;
    assert!(span.id().is_some());
    assert_eq!((inside.join()?, outside.join()?), (span.id(), None));
    Ok(())
}
