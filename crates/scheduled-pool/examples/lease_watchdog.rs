//! A Redis lock that is renewed for as long as it is held.
//!
//! The lock has a short time to live, so it frees itself if its holder dies. A watchdog renews it
//! every third of that time, and tells the holder if it cannot.
//!
//! The holder must hear of that before the lock runs out. A socket's timeout cannot promise it,
//! since it limits one read and not a whole renewal. So a second timer, the alarm, is set for a
//! little before the lock's end, and each renewal that succeeds moves it on. It tells the holder
//! whatever holds the renewal up: a slow reply, several round trips, or a reconnection.
//!
//! ```sh
//! redis-server --bind 127.0.0.1 --port 6379 --save '' &
//! cargo run --example lease_watchdog -- redis://127.0.0.1:6379
//! ```
//!
//! While it runs, delete the key or stop the server to see the holder find out.

use std::error::Error;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, thread};

use clap::{Parser, value_parser};
use redis::{Client, Commands, Connection, ConnectionLike, ExistenceCheck};
use redis::{RedisError, RedisResult, SetExpiry, SetOptions};
use scheduled_pool::{Next, Repeat, ScheduledPool, TaskHandle};

const HOW_TO_START: &str = "Start a server, and pass its address:
    redis-server --bind 127.0.0.1 --port 6379 --save '' &
    cargo run --example lease_watchdog -- redis://127.0.0.1:6379";

// Both scripts leave the key alone if it has passed to another holder.
const RENEW: &str = "if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end
                     return redis.call('pexpire', KEYS[1], ARGV[2])";
const RELEASE: &str = "if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end
                       return redis.call('del', KEYS[1])";

/// Holds a Redis lock for longer than its time to live.
#[derive(Parser)]
struct Options {
    /// The server, such as redis://127.0.0.1:6379
    url: Option<String>,
    /// The lock's key
    #[arg(long, default_value = "lease_watchdog:lock")]
    key: String,
    /// The lock's time to live, in milliseconds
    #[arg(long, default_value_t = 1500, value_parser = value_parser!(u64).range(30..=3_600_000))]
    ttl_ms: u64,
    /// How many times that long to hold it
    #[arg(long, default_value_t = 3)]
    hold: u16,
}

#[derive(Debug)]
enum Lost {
    Taken,
    Unreachable(RedisError),
    Overdue,
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Taken => f.write_str("the lock was lost: its key is gone, or has another holder"),
            Self::Unreachable(cause) => write!(f, "the lock was lost: the server failed: {cause}"),
            Self::Overdue => f.write_str("the lock was lost: the server failed to answer in time"),
        }
    }
}

impl Error for Lost {}

/// A lock that is held. If this is dropped, renewals stop and the lock runs out.
struct Lease {
    key: String,
    token: String,
    watchdog: TaskHandle<()>,
    alarm: TaskHandle<()>,
    /// The watchdog and the alarm both report here.
    lost: Receiver<Lost>,
}

impl Lease {
    /// The pool needs two free workers, since the alarm must ring while a renewal blocks one.
    fn acquire(
        pool: &ScheduledPool,
        mut redis: impl ConnectionLike + Send + 'static,
        key: &str,
        ttl: Duration,
    ) -> Result<Self, Box<dyn Error>> {
        // The server starts the time to live somewhere between a request and its reply, so only
        // counting from the request is safe. The last sixth is left for the holder to stop in.
        // That gives each renewal half of the time to live, from when it is due.
        let (period, trusted_for) = (ttl / 3, ttl * 5 / 6);
        let (token, ttl_ms) = (format!("{:032x}", fastrand::u128(..)), ttl.as_millis() as u64);
        let if_free = SetOptions::default()
            .conditional_set(ExistenceCheck::NX)
            .with_expiration(SetExpiry::PX(ttl_ms));
        let asked = pool.now();
        if !redis.set_options::<_, _, bool>(key, &token, if_free)? {
            return Err(format!("{key} is already locked").into());
        }
        let took = pool.now() - asked;
        if took >= trusted_for {
            return Err(Lost::Overdue.into());
        }

        // A report can only fail if the lease has been dropped, and then nobody needs it.
        let (report, lost) = mpsc::channel();
        let report_overdue = report.clone();
        let ring = move || drop(report_overdue.send(Lost::Overdue));
        let alarm = pool.schedule_at(asked + trusted_for, ring)?.cancel_on_drop();

        let mut renew = script(RENEW, key, &token);
        renew.arg(ttl_ms);
        let alarm_ref = alarm.task_ref();
        let plan = Repeat::fixed_rate(period).first_after(period.saturating_sub(took));
        let watchdog = pool.schedule_repeating(plan, move |run| {
            if let Err(lost) = still_held(renew.query(&mut redis)) {
                drop(report.send(lost));
                return Next::Stop(());
            }
            // A run never starts before it is due, so the request was not sent before then.
            let is_in_time = alarm_ref.reschedule_at(run.due() + trusted_for);
            if !is_in_time {
                return Next::Stop(());
            }
            println!("renewal {}", run.number() + 1);
            Next::Continue
        })?;
        Ok(Self { key: key.to_owned(), token, watchdog: watchdog.cancel_on_drop(), alarm, lost })
    }

    /// Waits for `limit`, but fails as soon as the lock can no longer be relied on.
    fn hold_for(&self, limit: Duration) -> Result<(), Lost> {
        match self.lost.recv_timeout(limit) {
            Ok(lost) => Err(lost),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            // The pool has cancelled both tasks, so no renewal will come.
            Err(RecvTimeoutError::Disconnected) => Err(Lost::Overdue),
        }
    }

    /// Success means that the lock was held all along, since nothing ever sets its key again.
    fn release(self, redis: &mut Connection) -> Result<(), Lost> {
        // After `cancel` no renewal starts, and `wait` waits out one that is in flight.
        self.watchdog.cancel();
        self.watchdog.wait();
        self.alarm.cancel();
        still_held(script(RELEASE, &self.key, &self.token).query(redis))
    }
}

/// Sends the script's text each time. Calling it by its hash would take three round trips whenever
/// the server has not cached it.
fn script(text: &str, key: &str, token: &str) -> redis::Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(text).arg(1).arg(key).arg(token);
    command
}

fn still_held(reply: RedisResult<bool>) -> Result<(), Lost> {
    reply.map_err(Lost::Unreachable)?.then_some(()).ok_or(Lost::Taken)
}

/// The `limit` frees a thread that waits for a server that hangs.
fn connect(url: &str, limit: Duration) -> Result<Connection, String> {
    let connect = || {
        let connection = Client::open(url)?.get_connection_with_timeout(limit)?;
        connection.set_read_timeout(Some(limit))?;
        connection.set_write_timeout(Some(limit))?;
        RedisResult::Ok(connection)
    };
    connect().map_err(|cause| format!("no Redis server at {url}: {cause}\n{HOW_TO_START}"))
}

fn run(Options { url, key, ttl_ms, hold }: Options) -> Result<(), Box<dyn Error>> {
    let url = url.ok_or(format!("no Redis server was given\n{HOW_TO_START}"))?;
    let ttl = Duration::from_millis(ttl_ms);
    let (pool, mut redis) = (ScheduledPool::new(2), connect(&url, ttl / 2)?);

    let lease = Lease::acquire(&pool, connect(&url, ttl / 2)?, &key, ttl)?;
    println!("acquired {key}, which lives for {ttl:?}");
    let work = ttl * hold.into();
    if let Err(lost) = lease.hold_for(work) {
        println!("abandoning the work");
        return Err(lost.into());
    }
    lease.release(&mut redis)?;
    println!("released after {work:?}");

    let released = pool.stats();
    thread::sleep(ttl / 2);
    assert_eq!((released.pending, released.running), (0, 0), "a renewal outlived the release");
    assert_eq!(pool.stats().runs, released.runs, "a renewal followed the release");
    println!("OK: the lock was held throughout, and nothing renewed it afterwards.");
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run(Options::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::Sender;

    use redis::Value;
    use scheduled_pool::ManualClock;

    use super::*;

    const TTL: Duration = Duration::from_secs(60);
    const PATIENCE: Duration = Duration::from_secs(30);

    /// Answers one request for each entry of `delays`, that much later by the manual clock. It
    /// reports the next request on `hung`, and does not answer it while the test lasts.
    struct SlowServer {
        clock: ManualClock,
        delays: std::vec::IntoIter<Duration>,
        hung: Sender<()>,
        test_ended: Receiver<()>,
    }

    impl ConnectionLike for SlowServer {
        fn req_packed_command(&mut self, _: &[u8]) -> RedisResult<Value> {
            match self.delays.next() {
                Some(delay) => self.clock.jump(delay),
                None => {
                    self.hung.send(()).unwrap();
                    self.test_ended.recv().unwrap_err();
                }
            }
            Ok(Value::Int(1))
        }

        fn req_packed_commands(&mut self, _: &[u8], _: usize, _: usize) -> RedisResult<Vec<Value>> {
            unreachable!("the lease sends no pipeline")
        }

        fn get_db(&self) -> i64 {
            0
        }

        fn check_connection(&mut self) -> bool {
            true
        }

        fn is_open(&self) -> bool {
            true
        }
    }

    #[test]
    fn holder_is_told_before_the_lock_runs_out_though_a_renewal_hangs() {
        // In each case the last request that is answered was sent at `last_asked`.
        let cases = [(vec![TTL / 3], Duration::ZERO), (vec![TTL / 3, TTL / 3], TTL / 3)];
        for (delays, last_asked) in cases {
            let clock = ManualClock::new();
            let pool = ScheduledPool::builder().workers(2).clock(clock.clone()).build().unwrap();
            let ((hung, has_hung), (_running, test_ended)) = (mpsc::channel(), mpsc::channel());
            let server =
                SlowServer { clock: clock.clone(), delays: delays.into_iter(), hung, test_ended };
            let runs_out = clock.now() + last_asked + TTL;
            let lease = Lease::acquire(&pool, server, "lock", TTL).unwrap();
            has_hung.recv_timeout(PATIENCE).unwrap();

            let warning = runs_out - TTL / 6 - clock.now();
            assert_eq!(lease.alarm.remaining(), Some(warning));
            clock.jump(warning);
            assert!(matches!(lease.hold_for(PATIENCE), Err(Lost::Overdue)));
        }
    }
}
