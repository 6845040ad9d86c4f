//! Writes an empty module for each page, with the page as its documentation.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../docs");

    let mut pages = vec![PathBuf::from("../README.md")];
    for entry in fs::read_dir("../docs")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages.sort();

    let mut modules = File::create(PathBuf::from(env::var("OUT_DIR")?).join("pages.rs"))?;
    for (number, page) in pages.iter().enumerate() {
        let page = page.canonicalize()?;
        writeln!(modules, "#[doc = include_str!({page:?})]")?;
        writeln!(modules, "mod page_{number} {{}}")?;
    }
    Ok(())
}
