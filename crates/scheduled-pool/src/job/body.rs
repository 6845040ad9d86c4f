//! What a job does around the user's closure: it reports errors and keeps the history.

use std::any::{Any, type_name};
use std::sync::Arc;
use std::time::Instant;

use executor_core::contain;
use executor_core::sync::unpoisoned;

use super::registry::Entry;
use super::{Job, Parts};
use crate::engine::{TaskRef, Timer};
use crate::error::{BoxError, panic_message};
use crate::repeat::{Next, Run};
use crate::task::{Body, Turn};

pub(super) struct JobBody<F> {
    entry: Entry,
    name: Arc<str>,
    parts: Parts,
    /// What the closure has just returned, until the run is recorded: the time, or the error's text.
    returned: Option<Result<Option<Instant>, String>>,
    task: F,
}

impl<F> JobBody<F> {
    pub(super) fn new(entry: Entry, name: Arc<str>, parts: Parts, task: F) -> Self {
        Self { entry, name, parts, returned: None, task }
    }
}

impl<F: FnMut(&Run) -> Result<(), BoxError> + Send + 'static> Body for JobBody<F> {
    type Output = ();

    fn type_name() -> &'static str {
        type_name::<F>()
    }

    fn own_name(&self) -> Option<Arc<str>> {
        Some(Arc::clone(&self.name))
    }

    fn call(&mut self, run: &Run, turn: Turn, timer: &Timer) -> Next<()> {
        // The first run can come before `add_job` has listed the job, and may look for it.
        if run.number() == 0 {
            self.entry.fill(Job { task: TaskRef::of(timer), parts: self.parts.clone() });
        }
        let clock = &timer.host().clock;
        self.returned = Some(match (self.task)(run) {
            Ok(()) => Ok(clock.timeline().instant(clock.now())),
            Err(error) => {
                turn.report_error(timer, &error);
                let text = contain(|| error.to_string());
                contain(|| drop(error));
                Err(text.unwrap_or_else(|| "an error that could not be formatted".into()))
            }
        });
        Next::Continue
    }

    fn record_run(&mut self, panic: Option<&(dyn Any + Send)>) {
        let mut history = unpoisoned(self.parts.history.lock());
        history.runs += 1;
        match self.returned.take() {
            Some(Ok(time)) => history.last_success = time,
            Some(Err(text)) => {
                history.errors += 1;
                history.last_failure = Some(text);
            }
            None => {}
        }
        if let Some(panic) = panic {
            history.panics += 1;
            let message = panic_message(panic).unwrap_or("a panic without a message");
            history.last_failure = Some(message.into());
        }
    }
}
