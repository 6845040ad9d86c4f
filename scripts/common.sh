# What the scripts share. They source it from the top of the checkout.
# shellcheck shell=bash disable=SC2034 # The scripts use the variables.

libraries=(-p timer-wheel -p scheduled-pool-executor -p scheduled-pool)

# The features of `scheduled-pool`. The other two libraries have none.
mapfile -t features < <(sed -n '/^\[features]/,/^\[/s/^\([a-z0-9_-]*\) = .*/\1/p' crates/scheduled-pool/Cargo.toml)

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
