# What the scripts share. They source it from the top of the checkout.
# shellcheck shell=bash disable=SC2034 # The scripts use the variables.

libraries=(-p timer-wheel -p scheduled-pool-executor -p scheduled-pool)

# The features of `scheduled-pool`. The other two libraries have none.
mapfile -t features < <(sed -n '/^\[features]/,/^\[/s/^\([a-z0-9_-]*\) = .*/\1/p' crates/scheduled-pool/Cargo.toml)

# use_rust VERSION TARGET...: makes `cargo` that version, able to compile for those targets.
# Needs x86-64 Linux and `micromamba`, which fetches the compiler from conda-forge into target/.
use_rust() {
    local version=$1 target packages=() is_complete=true
    local prefix=$PWD/target/platforms/rust-$version
    for target in x86_64-unknown-linux-gnu "${@:2}"; do
        packages+=("rust-std-$target=$version")
        [[ -d $prefix/lib/rustlib/$target ]] || is_complete=false
    done
    # `--no-deps` leaves out conda's C toolchain: the system's linker will do.
    if ! $is_complete; then
        micromamba create -qy -p "$prefix" -c conda-forge --no-deps "rust=$version" "${packages[@]}"
    fi
    export PATH=$prefix/bin:$PATH RUSTC=$prefix/bin/rustc RUSTDOC=$prefix/bin/rustdoc
    export CARGO_TARGET_DIR=$PWD/target/platforms/build-$version
}

# A standard library fits only its own compiler, and conda-forge lacks some pairs. It has these.
use_recent_rust() {
    use_rust 1.94.0 aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-pc-windows-msvc
}

# select_tests_except NAME...: sets `tests` to the arguments for `cargo test` that pick the
# libraries' unit tests, and each of their test programs but the named ones.
select_tests_except() {
    local path name
    tests=(--lib)
    for path in crates/*/tests/*.rs crates/*/tests/*/main.rs; do
        name=$(basename "${path%/main.rs}" .rs)
        [[ " $* " == *" $name "* ]] || tests+=(--test "$name")
    done
}
