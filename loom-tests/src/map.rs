//! Models of `TimerMap`.
