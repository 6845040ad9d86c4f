//! The word that claiming, cancelling and moving compete on, and every transition of it.
//!
//! # Why a cancel cannot race a claim
//!
//! Each is a compare-exchange from a waiting state to one that is not. The word has one history, so
//! the second of the two finds a state that it does not accept, and fails. The driver uses a plain
//! store instead only when it holds the timer's one reference: nobody can cancel without a
//! reference, and only the driver can make one from none.
//!
//! # Why a claim cannot miss a move
//!
//! A pending timer's word holds its deadline, so a move changes the word. A second move could
//! change it back, though, after the caller has made some other timer due earlier. So the driver
//! claims in two steps. It *reserves* the timer, then checks that no earlier one has arrived, and
//! then starts it. A move or a cancel may take a reserved timer away, and only the driver ever
//! stores `Reserved`. So if starting succeeds, nothing has touched the timer since before the check.

use crate::sync::{AtomicBool, AtomicU64, Ordering, fence_after_rmw};
use crate::time::PAUSED;

/// Where a timer is on its way to its end. It keeps its last state after that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// No timer has been in this slot.
    Vacant,
    /// Waiting for this deadline.
    Pending(u64),
    /// Waiting, and due: the driver is about to start it.
    Reserved,
    /// Waiting in a queue of the host's.
    Queued,
    /// Waiting, but no longer the host's business.
    HandedBack,
    /// Running for the last time.
    Running,
    /// Running for the last time, after being handed back.
    RunningHandedBack,
    /// Running, and may be re-armed.
    RunningSeries,
    /// Running, and to be re-armed for this deadline.
    RunningMoved(u64),
    /// Running, and asked to stop.
    Stopping,
    /// A canceller owns the payload.
    Cancelling,
    /// A canceller owns the payload of a timer that was handed back.
    CancellingHandedBack,
}

use State::*;

const PENDING: u64 = 1 << 63;
/// Smaller words are the states without a time. A running series that is moved to a smaller time gets
/// this one instead, which changes nothing: both lie billions of years in the past.
const FIRST_MOVED: u64 = 16;

impl State {
    /// Whether the timer is waiting for its host to start it.
    pub fn is_scheduled(self) -> bool {
        matches!(self, Pending(_) | Reserved | Queued)
    }

    /// Whether the timer's payload has been claimed for a run.
    pub fn is_running(self) -> bool {
        matches!(self, Running | RunningHandedBack | RunningSeries | RunningMoved(_) | Stopping)
    }

    /// Whether the host is running the timer, and nobody has asked it to stop.
    pub fn is_stoppable_by_host(self) -> bool {
        matches!(self, Running | RunningSeries | RunningMoved(_))
    }

    #[inline]
    fn encode(self) -> u64 {
        match self {
            Vacant => 0,
            Reserved => 1,
            Queued => 2,
            HandedBack => 3,
            Running => 4,
            RunningHandedBack => 5,
            RunningSeries => 6,
            Stopping => 7,
            Cancelling => 8,
            CancellingHandedBack => 9,
            RunningMoved(deadline) => deadline.clamp(FIRST_MOVED, PAUSED),
            Pending(deadline) => PENDING | deadline.min(PAUSED),
        }
    }

    #[inline]
    fn decode(word: u64) -> Self {
        match word {
            PENDING.. => Pending(word - PENDING),
            0 => Vacant,
            1 => Reserved,
            2 => Queued,
            3 => HandedBack,
            4 => Running,
            5 => RunningHandedBack,
            6 => RunningSeries,
            7 => Stopping,
            8 => Cancelling,
            9 => CancellingHandedBack,
            deadline => RunningMoved(deadline),
        }
    }
}

/// What came of [`StateCell::request_stop`].
pub(crate) enum StopRequest {
    /// The run is now the series' last.
    StoppedSeries,
    /// The run was the last anyway.
    StoppedLastRun,
    /// The timer is waiting, so it can be cancelled instead.
    Waiting,
    /// Another thread has stopped or cancelled the timer.
    TooLate,
}

#[derive(Default)]
pub(crate) struct StateCell(AtomicU64);

impl StateCell {
    #[inline]
    pub(crate) fn load(&self) -> State {
        State::decode(self.0.load(Ordering::Acquire))
    }

    /// For a thread that nobody can compete with: the one that fills a slot, or the driver with
    /// the only reference.
    #[inline]
    pub(crate) fn store(&self, state: State) {
        // Unmodelled: it shows the driver the sequence number that goes with a new deadline. No
        // model fails without that, because a claim checks the key again after `Refs::begin`.
        self.0.store(state.encode(), Ordering::Release);
    }

    /// Applies `step` atomically. Returns the state that it was applied to, or `Err` with the state
    /// that it declined.
    #[inline]
    fn transition(&self, mut step: impl FnMut(State) -> Option<State>) -> Result<State, State> {
        let step = |word| step(State::decode(word)).map(State::encode);
        let before = self.0.try_update(Ordering::AcqRel, Ordering::Relaxed, step);
        before.map(State::decode).map_err(State::decode)
    }

    #[inline]
    fn exchange(&self, from: State, to: State) -> bool {
        self.transition(|state| (state == from).then_some(to)).is_ok()
    }

    /// The driver's first step in claiming a timer that is pending for exactly `deadline`.
    pub(crate) fn reserve(&self, deadline: u64) -> bool {
        self.exchange(Pending(deadline), Reserved)
    }

    /// Undoes [`reserve`](Self::reserve), unless a move or a cancel has done so.
    pub(crate) fn unreserve(&self, deadline: u64) {
        self.exchange(Reserved, Pending(deadline));
    }

    /// The driver's second step. On `true` the caller owns the payload.
    pub(crate) fn start_reserved(&self, repeats: bool) -> bool {
        self.exchange(Reserved, if repeats { RunningSeries } else { Running })
    }

    /// Both steps at once, for a driver that has the only reference.
    #[inline]
    pub(crate) fn start_uncontested(&self, repeats: bool) {
        self.store(if repeats { RunningSeries } else { Running });
    }

    /// On `true` the caller owns the payload.
    #[inline]
    pub(crate) fn start_queued(&self) -> bool {
        self.exchange(Queued, Running)
    }

    /// On `true` the caller owns the payload.
    pub(crate) fn start_handed_back(&self) -> bool {
        self.exchange(HandedBack, RunningHandedBack)
    }

    /// On `true` the caller owns the payload.
    #[inline]
    pub(crate) fn cancel(&self) -> bool {
        let before = self.transition(|state| match state {
            Pending(_) | Reserved | Queued => Some(Cancelling),
            HandedBack => Some(CancellingHandedBack),
            _ => None,
        });
        before.is_ok()
    }

    pub(crate) fn request_stop(&self) -> StopRequest {
        let is_stoppable = |state: State| state.is_running() && state != Stopping;
        match self.transition(|state| is_stoppable(state).then_some(Stopping)) {
            Ok(RunningSeries | RunningMoved(_)) => StopRequest::StoppedSeries,
            Ok(_) => StopRequest::StoppedLastRun,
            Err(Pending(_) | Reserved | Queued | HandedBack) => StopRequest::Waiting,
            Err(_) => StopRequest::TooLate,
        }
    }

    /// Gives a pending timer a new deadline, or a running series its next one, and then passes a
    /// fence. Says whether the timer was pending, or `None` if it could not be moved.
    /// With `old`, it is moved only from that state. `was_advanced` is set ahead of any
    /// attempt that may make the timer due sooner.
    #[inline]
    pub(crate) fn move_to(
        &self,
        old: Option<State>,
        deadline: u64,
        was_advanced: &AtomicBool,
    ) -> Option<bool> {
        // Checked first, which spares a timer that moves both ways an unpredictable branch.
        let is_set = was_advanced.load(Ordering::Relaxed);
        let before = self.transition(|state| match state {
            _ if old.is_some_and(|old| old != state) => None,
            Pending(sooner) if is_set || sooner <= deadline => Some(Pending(deadline)),
            Pending(_) | Reserved => {
                was_advanced.store(true, Ordering::Relaxed);
                Some(Pending(deadline))
            }
            RunningSeries | RunningMoved(_) => Some(RunningMoved(deadline)),
            _ => None,
        });
        fence_after_rmw();
        before.ok().map(State::is_scheduled)
    }

    /// Makes a running series pending, for `deadline` unless it was moved during the run, and then
    /// passes a fence. On `Some`, with the deadline, the caller has given the payload up.
    #[inline]
    pub(crate) fn rearm(&self, deadline: u64) -> Option<u64> {
        let next = |state| match state {
            RunningSeries => Some(deadline),
            RunningMoved(moved) => Some(moved),
            _ => None,
        };
        let before = self.transition(|state| next(state).map(Pending));
        fence_after_rmw();
        before.ok().and_then(next)
    }

    /// From here on, moving or cancelling a running series no longer claims to have had an effect.
    pub(crate) fn make_last_run(&self) {
        let repeats = |state| matches!(state, RunningSeries | RunningMoved(_));
        let _ = self.transition(|state| repeats(state).then_some(Running));
    }

    /// Takes a timer that is pending or queued out of its host's hands, and returns which it was.
    /// `save_deadline` is called first, so that whoever sees the new state finds the deadline.
    pub(crate) fn hand_back(&self, save_deadline: impl Fn(u64)) -> Option<State> {
        let step = |state| {
            if let Pending(deadline) = state {
                save_deadline(deadline);
            }
            matches!(state, Pending(_) | Queued).then_some(HandedBack)
        };
        self.transition(step).ok()
    }
}
