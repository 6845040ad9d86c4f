# List the recipes
default:
    @just --list --unsorted

# Run every check that a change must pass
ci:
    .ci/run

# Run the tests and doc tests, with all features
test *args:
    cargo test --workspace {{ args }}

# Run the tests of scheduled-pool with no features
test-no-features *args:
    cargo test -p scheduled-pool {{ args }}

# Run the tests on the code that stands in for Linux and x86 elsewhere
test-portable *args:
    scripts/test-portable {{ args }}

# Run the tests on an emulated aarch64 (needs rustup, qemu-user and a cross linker)
test-aarch64 *args:
    scripts/test-aarch64 {{ args }}

# Check formatting, clippy and rustdoc
lint:
    scripts/lint

# Run the loom models
loom *filter:
    cargo loom {{ filter }}

# Run the loom models with one more preemption each
loom-deep *filter:
    LOOM_EXTRA_PREEMPTIONS=1 cargo loom {{ filter }}

# Weaken each fence and ordering in turn, and show which model fails (needs Python 3)
mutate *args:
    scripts/mutate-orderings {{ args }}

# Run the stress test for long, checking that memory stays flat
soak seconds="1200":
    STRESS_SECONDS={{ seconds }} cargo test --release -p scheduled-pool --all-features --test stress -- --nocapture

# Run the memory tests with ten million timers
memory:
    cargo test --release -p scheduled-pool --test memory -- --ignored --nocapture --test-threads 1

# Run the tests under the address, leak and thread sanitizers, or one of them
sanitize *args:
    scripts/sanitize {{ args }}

# Play 1,000 scripts on this pool and on the JDK's (needs Java 17)
jdk-check:
    scripts/jdk-check

# Compare calendars with a brute-force search (needs Python 3.9 and time-zone files)
cron-check:
    scripts/cron-check

# Run every example and check its result (needs redis-server)
examples:
    scripts/examples

# Run the criterion benchmarks
bench *filter:
    cargo bench -p benches -- {{ filter }}

# Measure the main workloads beside every peer that is installed
compare *args:
    cargo run --release --manifest-path benches/compare/Cargo.toml -- table {{ args }}

# Measure further inputs and interfaces beside the peers
compare-wide *args:
    cargo run --release --manifest-path benches/compare/Cargo.toml -- wide {{ args }}

# Package the crates, and run the README's program from the packages and from git
package:
    scripts/check-package

# Type-check for macOS, Windows and 32-bit Arm (needs rustup)
platforms:
    scripts/check-platforms
