//! The command line.

use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, value_parser};

/// Puts a timeout on each of many simulated requests. Most are answered, and the rest expire.
#[derive(Clone, Parser)]
#[command(name = "request_timeouts", allow_negative_numbers = true)]
pub(crate) struct Options {
    /// Requests in all
    #[arg(long, value_name = "N", default_value_t = 5_000_000)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000_000))]
    pub(crate) requests: u32,

    /// Requests that the server lets wait [default: 1000000, or all if there are fewer]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=20_000_000))]
    pending: Option<u32>,

    /// Percentage of requests that the server never answers
    #[arg(long, value_name = "PERCENT", default_value_t = 2.0, value_parser = percentage)]
    pub(crate) lost_percent: f64,

    /// Each request's timeout, in milliseconds
    #[arg(long, value_name = "MS", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..=60_000))]
    timeout_ms: u32,

    /// Threads that send requests
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) clients: u16,

    /// Threads that run expired timeouts
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) workers: u16,

    /// The wheel's tick, in microseconds
    #[arg(long, value_name = "US", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    tick_us: u32,
}

impl Options {
    /// Exits with a message if the flags are wrong.
    pub(crate) fn from_command_line() -> Self {
        let options = Self::parse();
        let (pending, requests) = (options.backlog(), options.requests);
        if pending > requests {
            let message = format!("--pending ({pending}) cannot exceed --requests ({requests})");
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        options
    }

    pub(crate) fn backlog(&self) -> u32 {
        self.pending.unwrap_or(self.requests.min(1_000_000))
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }

    pub(crate) fn tick(&self) -> Duration {
        Duration::from_micros(self.tick_us.into())
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or("expected a number from 0 to 100")
}
