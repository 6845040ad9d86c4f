//! A Redis lock that is renewed for as long as it is held.
//!
//! The lock has a short time to live, so it frees itself if its holder dies. A watchdog renews it
//! every third of that time, and tells the holder if it cannot.
//!
//! ```sh
//! redis-server --bind 127.0.0.1 --port 6379 --save '' &
//! cargo run --example lease_watchdog -- redis://127.0.0.1:6379
//! ```
//!
//! While it runs, delete the key or stop the server to see the holder find out.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;
use std::{fmt, thread};

use clap::{Parser, value_parser};
use redis::{Client, Commands, Connection, ExistenceCheck, RedisError, RedisResult, Script};
use redis::{SetExpiry, SetOptions};
use scheduled_pool::{Missed, Repeat, ScheduledPool, TaskHandle};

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
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Taken => f.write_str("the lock was lost: its key is gone, or has another holder"),
            Self::Unreachable(cause) => write!(f, "the lock was lost: the server failed: {cause}"),
        }
    }
}

impl Error for Lost {}

/// A lock that is held. If this is dropped, renewals stop and the lock runs out.
struct Lease {
    key: String,
    token: String,
    /// It ends only with the reason that the lock was lost.
    watchdog: TaskHandle<Lost>,
}

impl Lease {
    fn acquire(
        pool: &ScheduledPool,
        mut redis: Connection,
        key: &str,
        ttl: Duration,
    ) -> Result<Self, Box<dyn Error>> {
        let (token, ttl_ms) = (format!("{:032x}", fastrand::u128(..)), ttl.as_millis() as u64);
        let if_free = SetOptions::default()
            .conditional_set(ExistenceCheck::NX)
            .with_expiration(SetExpiry::PX(ttl_ms));
        if !redis.set_options::<_, _, bool>(key, &token, if_free)? {
            return Err(format!("{key} is already locked").into());
        }

        // After a pause one renewal is as good as several, so missed ones are skipped.
        let plan = Repeat::fixed_rate(ttl / 3).first_after(ttl / 3).missed(Missed::Skip);
        let (script, held) = (Script::new(RENEW), (key.to_owned(), token.clone()));
        let watchdog = pool.schedule_repeating(plan, move |run| {
            still_held(script.key(&held.0).arg(&held.1).arg(ttl_ms).invoke(&mut redis))
                .inspect(|()| println!("renewal {}", run.number() + 1))
        })?;
        Ok(Self { key: key.to_owned(), token, watchdog: watchdog.cancel_on_drop() })
    }

    /// Waits for up to `limit`, and returns as soon as the lock is lost.
    fn is_lost_within(&self, limit: Duration) -> bool {
        self.watchdog.wait_timeout(limit)
    }

    /// An error means that the lock was not held all along.
    fn release(self, redis: &mut Connection) -> Result<(), Lost> {
        // `join` waits out a renewal that is in flight, and after `cancel` no other starts.
        self.watchdog.cancel();
        match self.watchdog.join() {
            Ok(lost) => Err(lost),
            Err(_) => still_held(Script::new(RELEASE).key(self.key).arg(self.token).invoke(redis)),
        }
    }
}

fn still_held(reply: RedisResult<bool>) -> Result<(), Lost> {
    reply.map_err(Lost::Unreachable)?.then_some(()).ok_or(Lost::Taken)
}

/// A server that hangs must count as stopped before the lock runs out, hence the `limit`.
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
    let (pool, mut redis) = (ScheduledPool::new(1), connect(&url, ttl / 2)?);

    let lease = Lease::acquire(&pool, connect(&url, ttl / 2)?, &key, ttl)?;
    println!("acquired {key}, which lives for {ttl:?}");
    let work = ttl * hold.into();
    if lease.is_lost_within(work) {
        println!("abandoning the work");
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
