//! The output.

use std::io::{self, IsTerminal, StdoutLock, Write};
use std::time::Duration;

use scheduled_pool::Stats;

use crate::Served;
use crate::ledger::Tally;
use crate::options::Options;

/// With fewer timers than this, threads' stacks and the like swamp their memory.
const ENOUGH_TO_WEIGH: u64 = 100_000;

pub(crate) struct Report {
    out: StdoutLock<'static>,
    requests: u64,
    /// How many tenths of the work have a row of their own.
    tenths_shown: u64,
}

impl Report {
    pub(crate) fn begin(options: &Options) -> io::Result<Self> {
        let mut out = io::stdout().lock();
        let Options { requests, lost_percent, clients, workers, .. } = *options;
        let (requests, timeout, tick) = (requests.into(), options.timeout(), options.tick());
        writeln!(out, "{} requests with a {timeout:?} timeout each", grouped(requests))?;
        let backlog = grouped(options.backlog().into());
        writeln!(out, "  server: lets {backlog} wait, loses {lost_percent}%")?;
        writeln!(out, "  clients: {clients}, workers: {workers}, tick: {tick:?}")?;
        if cfg!(debug_assertions) {
            writeln!(
                out,
                "  This is a debug build. Add --release for figures that mean something."
            )?;
        }
        writeln!(out, "\n{:<33}{:>12}{:>12}{:>12}", "Progress", "pending", "answered", "expired")?;
        Ok(Self { out, requests, tenths_shown: 0 })
    }

    /// Writes a row for each tenth of the work. On a terminal the last row is kept up to date.
    pub(crate) fn progress(&mut self, elapsed: Duration, stats: &Stats) -> io::Result<()> {
        // Sending a request is half of its work, and ending it is the other half.
        let ended = stats.cancelled + stats.runs;
        let halves = (ended + stats.pending).min(self.requests) + ended;
        let tenths = 5 * halves / self.requests;
        let is_milestone = tenths > self.tenths_shown;
        if !is_milestone && (!self.out.is_terminal() || self.tenths_shown == 10) {
            return Ok(());
        }
        self.tenths_shown = self.tenths_shown.max(tenths);
        write!(
            self.out,
            "{:>7.2}s  {:·<18} {:>3}%{:>12}{:>12}{:>12}{}",
            elapsed.as_secs_f64(),
            "█".repeat((9 * halves / self.requests) as usize),
            50 * halves / self.requests,
            grouped(stats.pending),
            grouped(stats.cancelled),
            grouped(stats.runs),
            if is_milestone { '\n' } else { '\r' },
        )?;
        self.out.flush()
    }

    pub(crate) fn cost(
        &mut self,
        served: &Served,
        resident_before: Option<usize>,
    ) -> io::Result<()> {
        let Served { pending, resident, elapsed } = *served;
        let rate = grouped((self.requests as f64 / elapsed.as_secs_f64()) as u64);
        writeln!(self.out, "\nThroughput")?;
        writeln!(self.out, "  {rate} requests a second, sent and served in {elapsed:.2?}")?;

        writeln!(self.out, "\nMemory")?;
        write!(self.out, "  {} timers pending at once", grouped(pending))?;
        match resident.zip(resident_before).map(|(full, empty)| full.saturating_sub(empty) as f64) {
            None => writeln!(self.out, "; this system does not say how much memory they take"),
            Some(_) if pending < ENOUGH_TO_WEIGH => writeln!(self.out, ": too few to weigh"),
            Some(bytes) => {
                let (megabytes, each) = (bytes / 1e6, bytes / pending as f64);
                writeln!(self.out, " took {megabytes:.0} MB")?;
                writeln!(self.out, "  {each:.0} bytes per timer, with its closure and its handle")
            }
        }
    }

    pub(crate) fn lateness(
        &mut self,
        buckets: &[(Duration, u64)],
        stats: &Stats,
    ) -> io::Result<()> {
        writeln!(self.out, "\nLateness of the timeouts that fired")?;
        let Some(tallest) = buckets.iter().map(|&(_, count)| count).max() else {
            return writeln!(self.out, "  none fired");
        };
        for &(end, count) in buckets {
            let share = 100.0 * count as f64 / stats.runs as f64;
            let (end, bar) = (format!("{end:?}"), bar(count, tallest));
            writeln!(self.out, "  < {end:>7}  {bar:<37}{:>12}{share:>6.1}%", grouped(count))?;
        }
        let [median, p99] = [0.5, 0.99].map(|q| stats.lateness.quantile(q));
        writeln!(
            self.out,
            "  median {median:.1?}, 99th percentile {p99:.1?}, as the pool samples it"
        )
    }

    pub(crate) fn tally(&mut self, tally: &Tally, faults: &[String]) -> io::Result<()> {
        writeln!(self.out, "\nTally")?;
        for (count, what) in [
            (tally.answered, "answered, and the timeout cancelled"),
            (tally.lost, "expired: the server lost the request"),
            (tally.too_slow, "expired: the answer came too late"),
            (tally.unaccounted, "unaccounted for"),
            (self.requests, "in all"),
        ] {
            writeln!(self.out, "{:>13}  {what}", grouped(count))?;
        }
        writeln!(self.out)?;
        if faults.is_empty() {
            writeln!(
                self.out,
                "OK: every request ended exactly once, and no timeout fired early."
            )?;
        }
        faults.iter().try_for_each(|fault| writeln!(self.out, "FAILED: {fault}"))
    }
}

/// Drawn to an eighth of a column, and rounded up so that no count is invisible.
fn bar(count: u64, tallest: u64) -> String {
    const TIPS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (count * 36 * 8).div_ceil(tallest) as usize;
    "█".repeat(eighths / 8) + TIPS[eighths % 8]
}

fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
