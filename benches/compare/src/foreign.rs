//! Builds and starts the Java and Go peers, whose sources are in `peers/`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::contestants::{Contestant, Language};
use crate::params::{Cancel, Params, Spread, Workload, spelling};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

const JVM_OPTIONS: [&str; 5] = [
    "-Xmx8g",
    "-XX:+UseParallelGC",
    "-XX:+UseTransparentHugePages",
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
];

const JVM_HEAP: &[&str] = &["-Xms2g"];

/// Room for all that `pause` allocates, since the collector's pauses are not the timers'.
const JVM_HEAP_WITHOUT_COLLECTIONS: &[&str] = &["-Xms8g", "-Xmn6g"];

/// What has to be installed before `contestant` can run, if anything.
pub fn missing(contestant: Contestant) -> Option<&'static str> {
    match contestant.language() {
        Language::Go if Command::new("go").arg("version").output().is_err() => {
            Some("Go, found through PATH")
        }
        Language::Java if jdk_version().is_none_or(|version| version < 25) => {
            Some("JDK 25 or later, found through JAVA_HOME or PATH")
        }
        _ if contestant == Contestant::Netty && !netty_jars()[0].exists() => {
            Some("netty-common.jar, in NETTY_JARS or /usr/share/java")
        }
        _ => None,
    }
}

/// Compiles `contestant`, unless it is part of this program.
pub fn build(contestant: Contestant) -> Result<()> {
    let mut compiler = match contestant.language() {
        Language::Rust => return Ok(()),
        Language::Java => {
            let sources = Path::new(SOURCES).join("java");
            let mut javac = jdk_tool("javac");
            javac.arg("-cp").arg(class_path()?).arg("-d").arg(build_dir()?);
            for source in fs::read_dir(&sources)? {
                let source = source?.path();
                if contestant == Contestant::Netty || !source.ends_with("Netty.java") {
                    javac.arg(source);
                }
            }
            javac
        }
        Language::Go => {
            let mut go = Command::new("go");
            go.args(["build", "-o"]).arg(build_dir()?.join("go"));
            go.args(["main.go", "pause.go"].map(|file| Path::new(SOURCES).join("go").join(file)));
            go
        }
    };
    let status = compiler.status().with_context(|| format!("starting {compiler:?}"))?;
    ensure!(status.success(), "{} does not compile", contestant.name());
    Ok(())
}

/// The command that makes a measurement on a Java or Go contestant that has been built.
pub fn command(params: &Params) -> Result<Command> {
    let spread = if params.workload == Workload::Reset { Spread::Equal } else { Spread::Uniform };
    ensure!(
        (params.spread, params.cancel, params.closure_bytes) == (spread, Cancel::Oldest, 8),
        "only Rust contestants take --spread, --cancel and --closure-bytes"
    );
    let settings = [
        format!("workload={}", spelling(&params.workload)),
        format!("count={}", params.count),
        format!("live={}", params.live),
        format!("threads={}", params.threads),
        format!("workers={}", params.workers),
        format!("prefill={}", params.prefill),
        format!("from-ms={}", params.from_ms),
        format!("to-ms={}", params.to_ms),
        format!("shape={}", spelling(&params.shape)),
        format!("pace-ns={}", params.pace_ns()),
    ];
    if params.contestant == Contestant::Go {
        let mut go = Command::new(build_dir()?.join("go"));
        go.args(settings.map(|setting| format!("-{setting}")));
        return Ok(go);
    }
    let heap =
        if params.workload == Workload::Pause { JVM_HEAP_WITHOUT_COLLECTIONS } else { JVM_HEAP };
    let mut java = jdk_tool("java");
    java.args(JVM_OPTIONS)
        .args(heap)
        .args(settings.map(|setting| format!("-D{setting}")))
        .arg(format!("-Dcontestant={}", spelling(&params.contestant)))
        .arg("-cp")
        .arg(class_path()?)
        .arg("Main");
    Ok(java)
}

fn build_dir() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("peers"))
}

fn jdk_tool(name: &str) -> Command {
    match env::var_os("JAVA_HOME") {
        Some(home) => Command::new(Path::new(&home).join("bin").join(name)),
        None => Command::new(name),
    }
}

fn jdk_version() -> Option<u32> {
    let output = jdk_tool("javac").arg("--version").output().ok()?;
    let version = str::from_utf8(&output.stdout).ok()?.strip_prefix("javac ")?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Debian's build of Netty leaves JCTools in a jar of its own.
fn netty_jars() -> [PathBuf; 2] {
    let dir = PathBuf::from(env::var_os("NETTY_JARS").unwrap_or("/usr/share/java".into()));
    ["netty-common.jar", "jctools-core.jar"].map(|jar| dir.join(jar))
}

fn class_path() -> Result<OsString> {
    Ok(env::join_paths(netty_jars().into_iter().chain([build_dir()?]))?)
}
