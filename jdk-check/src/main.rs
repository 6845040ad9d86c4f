//! Plays seeded scripts on this pool and on the JDK's, each with one worker and a manual clock, and
//! compares the traces. Exits with 1 if any differ, and with 2 if the JDK could not play them.

mod jdk;
mod player;
mod script;

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

use crate::script::Script;

/// What the summary counts, and how a line of a trace shows it.
const EVENTS: [(&str, &str); 5] = [
    ("tasks", ": accepted"),
    ("runs", "run "),
    ("successful cancels", ": true"),
    ("panics", "panic"),
    ("rejections", ": rejected"),
];

/// Compares this pool with the ScheduledThreadPoolExecutor of the `java` on the PATH.
#[derive(Parser)]
struct Options {
    /// How many scripts to play.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    scripts: u64,
    /// The first script's seed. The others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Make the JDK run the later of two tied tasks first, which the check must notice.
    #[arg(long)]
    reverse_ties: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let seeds = (0..options.scripts).map(|offset| options.seed.wrapping_add(offset));
    let scripts: Vec<_> = seeds.clone().map(|seed| Arc::new(Script::random(seed))).collect();
    let theirs = match jdk::play(&scripts, options.reverse_ties) {
        Ok(traces) => traces,
        Err(error) => {
            eprintln!("error: `java` could not play the scripts: {error}");
            return ExitCode::from(2);
        }
    };
    let ours: Vec<_> = scripts.iter().map(player::play).collect();

    let differing: Vec<_> =
        seeds.zip(ours.iter().zip(&theirs)).filter(|(_, (ours, theirs))| ours != theirs).collect();
    if let Some((seed, (ours, theirs))) = differing.first() {
        show_difference(*seed, ours, theirs);
        println!("{} of {} scripts differ", differing.len(), scripts.len());
        return ExitCode::FAILURE;
    }
    let counts = EVENTS.map(|(name, mark)| {
        format!("{} {name}", ours.iter().flatten().filter(|line| line.contains(mark)).count())
    });
    println!("all {} scripts agree: {}", scripts.len(), counts.join(", "));
    ExitCode::SUCCESS
}

fn show_difference(seed: u64, ours: &[String], theirs: &[String]) {
    const CONTEXT: usize = 8;
    let common = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    println!("seed {seed} differs at line {} of its trace:", common + 1);
    for line in &ours[common.saturating_sub(CONTEXT)..common] {
        println!("  both  {line}");
    }
    for (side, trace) in [("here", ours), ("JDK ", theirs)] {
        println!("  {side}  {}", trace.get(common).map_or("(nothing more)", String::as_str));
    }
}
