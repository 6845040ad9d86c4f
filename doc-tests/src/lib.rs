//! Runs the Rust code blocks of `README.md` and `docs/*.md` as doc tests.
//!
//! The build script finds the pages. Rustdoc takes a block without a language for Rust, so mark
//! diagrams and output as `text`.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
