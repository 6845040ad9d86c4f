//! Has one JVM play the scripts.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

use crate::script::Script;

const PLAYER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/Player.java");

/// Returns a trace for each script.
pub(crate) fn play(scripts: &[Arc<Script>], reverse_ties: bool) -> io::Result<Vec<Vec<String>>> {
    let mut jvm = Command::new("java")
        .arg("--add-opens=java.base/java.util.concurrent=ALL-UNNAMED")
        .arg(format!("-DreverseTies={reverse_ties}"))
        .arg(PLAYER)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    // The player reads everything before it writes, so neither pipe can block the other.
    let text: String = scripts.iter().map(ToString::to_string).collect();
    jvm.stdin.take().expect("stdin is piped").write_all(text.as_bytes())?;
    let output = jvm.wait_with_output()?;
    let traces: Vec<Vec<_>> = String::from_utf8_lossy(&output.stdout)
        .split_terminator("end\n")
        .map(|trace| trace.lines().map(String::from).collect())
        .collect();
    if !output.status.success() || traces.len() != scripts.len() {
        return Err(io::Error::other(format!("{} after {} scripts", output.status, traces.len())));
    }
    Ok(traces)
}
