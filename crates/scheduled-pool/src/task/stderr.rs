//! Where an error goes if the pool has no `on_error` hook.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write as _};

use executor_core::contain;

pub(super) fn report(name: &str, error: &dyn Debug) {
    // One write, so that the lines of several workers do not mix. If it fails there is nobody left
    // to tell, and the error has been counted.
    let _ = io::stderr().write_all(line(name, error).as_bytes());
}

fn line(name: &str, error: &dyn Debug) -> String {
    let mut text = format!("scheduled-pool: task `{name}` failed: ");
    if contain(|| write!(text, "{error:?}")) != Some(Ok(())) {
        text.push_str("<the error could not be formatted>");
    }
    let mut line = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        // The last two are Unicode's line and paragraph separators.
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line + "\n"
}
