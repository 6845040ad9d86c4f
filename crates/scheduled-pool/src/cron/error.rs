//! Why an expression or a zone was refused.

use std::error::Error;
use std::fmt;

/// A cron expression or a time zone that cannot be used.
///
/// Its message is one line, which names the field and the cause.
#[derive(Clone, Debug)]
pub struct CronError {
    message: String,
}

impl CronError {
    /// `part` names what is wrong, such as "minute field", and `text` is what the user wrote there.
    pub(super) fn new(part: &str, text: &str, cause: impl fmt::Display) -> Self {
        Self { message: format!("invalid {part} {}: {cause}", quote(text)) }
    }
}

impl fmt::Display for CronError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for CronError {}

/// Makes the user's text fit for a message: in quotes, short, and with line breaks escaped.
pub(super) fn quote(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
