"""Weakens each fence and each non-relaxed ordering in crates/*/src, and names a model that fails.

A fence is left out, and an ordering becomes Relaxed. The sources are copied to target/mutants and
compiled once, with an environment variable that chooses the site.

A site that no model defends needs a comment that starts `// Unmodelled:` and says why, on its line
or directly above its statement. If the statement has several orderings, the comment excuses the
ones that it names, or all if it names none. Any other survivor makes the exit status 1.
"""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCRATCH = ROOT / "target" / "mutants"

# The models' modules for each crate.
MODULES = {
    "timer-wheel": ("wheel::",),
    "executor-core": ("executor::",),
    "scheduled-pool": ("pool::", "jobs::", "map::", "sleep::"),
}

# Every model gets this many seconds before any gets more. Running out of time is not a kill.
ROUNDS = (0.1, 1, 300)

STRONG = r"\b(?:Acquire|Release|AcqRel|SeqCst)\b"
SITE = re.compile(
    rf"(?P<fence>(?<!fn )\bfence_after_rmw\(\)|(?:\w+::)*\b(?:compiler_)?fence\((?:\w+::)*{STRONG}\))"
    rf"|(?:\w+::)*{STRONG}"
)
NOT_CODE = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"|^\s*(?:pub\S* )?use [^;]*;', re.MULTILINE)

SWITCH = """
fn is_weakened(site: usize) -> bool {
    static SITE: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("WEAKENED_SITE").ok()?.parse().ok());
    *SITE == Some(site)
}
"""


@dataclass
class Site:
    number: int
    path: Path
    line: int
    text: str
    is_excused: bool

    def __str__(self):
        return f"{self.path}:{self.line} {self.text}"


def is_excused(lines, index, text):
    """Looks from the site's line up through its statement and the comment above that."""
    first = index
    while first > 0 and not re.search(r"^\s*$|[;{}]$", lines[first - 1].split("//")[0] or "//"):
        first -= 1
        while first > 0 and lines[first - 1].lstrip().startswith("//"):
            first -= 1
    while first > 0 and lines[first - 1].lstrip().startswith("//"):
        first -= 1
    comments = " ".join(line.partition("//")[2] for line in lines[first : index + 1])
    _, found, reason = comments.partition("Unmodelled:")
    named = re.findall(rf"`({STRONG})`", reason)
    return bool(found and reason.strip()) and (not named or any(name in text for name in named))


def instrument(path, source, sites):
    """Returns the source with a switch at every site, and adds those to `sites`."""
    code = NOT_CODE.sub(lambda match: re.sub(r".", " ", match[0]), source)
    code = code.split("#[cfg(test)]\nmod tests {")[0]
    lines = source.splitlines()
    pieces, end = [], 0
    for match in SITE.finditer(code):
        index = source.count("\n", 0, match.start())
        site = Site(len(sites), path, index + 1, match[0], is_excused(lines, index, match[0]))
        sites.append(site)
        weak = "Default::default()" if match["fence"] else "std::sync::atomic::Ordering::Relaxed"
        switch = f"(if crate::is_weakened({site.number}) {{ {weak} }} else {{ {match[0]} }})"
        pieces += [source[end : match.start()], switch]
        end = match.end()
    return "".join(pieces) + source[end:] + (SWITCH if path.name == "lib.rs" else "")


def copy_sources():
    """Files that have not changed keep their dates, so that a second run compiles nothing."""
    sites, copies = [], {}
    for top in ("Cargo.toml", "Cargo.lock", "README.md", ".cargo", "crates", "loom-tests"):
        for file in filter(Path.is_file, [ROOT / top, *sorted((ROOT / top).rglob("*"))]):
            path, content = file.relative_to(ROOT), file.read_bytes()
            # `sync.rs` only defines the primitives, and holds the stand-ins that replace them.
            # `os.rs` has the real `fence_after_rmw`, whose every call is a site of its own.
            if re.fullmatch(r"crates/[^/]+/src/(?!(?:sync|os)\.rs).*\.rs", path.as_posix()):
                content = instrument(path, content.decode(), sites).encode()
            copies[SCRATCH / path] = content
    manifest = SCRATCH / "Cargo.toml"
    members = b'members = ["crates/*", "loom-tests"]'
    copies[manifest] = re.sub(rb"^members = \[[^]]*\]", members, copies[manifest], flags=re.M)
    for top in ("crates", "loom-tests"):
        for stale in set(filter(Path.is_file, (SCRATCH / top).rglob("*"))) - copies.keys():
            stale.unlink()
    del copies[SCRATCH / ".cargo" / "config.toml"]  # Cargo finds the original, further up.
    for copy, content in copies.items():
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    return sites


def build():
    command = ["cargo", "loom", "--no-run", "--quiet", "--message-format=json"]
    result = subprocess.run(command, cwd=SCRATCH, stdout=subprocess.PIPE, text=True)
    messages = [json.loads(line) for line in result.stdout.splitlines()]
    if result.returncode != 0:
        # Every switch draws a warning for its parentheses, which would bury the errors.
        diagnostics = [m["message"] for m in messages if "message" in m]
        sys.exit("".join(d["rendered"] for d in diagnostics if d["level"] == "error"))
    return next(m["executable"] for m in messages if m.get("executable"))


class Models:
    def __init__(self, binary):
        self.binary = binary
        listing = subprocess.check_output([binary, "--list"], text=True)
        self.names = re.findall(r"^(\S+): test$", listing, re.MULTILINE)

    def passes(self, name, site, seconds):
        """None if the time runs out."""
        env = {**os.environ, "WEAKENED_SITE": str(site.number) if site else ""}
        command = [self.binary, "--exact", name]
        try:
            run = subprocess.run(command, env=env, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            return None
        return run.returncode == 0

    @functools.cache
    def check_unweakened(self, name):
        if not self.passes(name, None, ROUNDS[-1]):
            sys.exit(f"{name} fails although nothing is weakened")

    def killer(self, site, quick):
        """The first model that fails. Those of the site's own crate, and the cheap, go first."""
        own = [name for name in self.names if name.startswith(MODULES[site.path.parts[1]])]
        others = [name for name in self.names if name not in own]
        for names in [own] if quick else [own, others]:
            for seconds in ROUNDS[:-1] if quick else ROUNDS:
                for name in list(names):
                    passed = self.passes(name, site, seconds)
                    if passed:
                        names.remove(name)
                    elif passed is not None:
                        self.check_unweakened(name)
                        return name
        return None


def main():
    parser = argparse.ArgumentParser(
        "mutate-orderings", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("only", nargs="*", help="parts of `path:line`, such as idle.rs or slot/")
    parser.add_argument("--list", action="store_true", help="show the sites and run nothing")
    parser.add_argument("--excused", action="store_true", help="try the excused sites too (slow)")
    parser.add_argument("--quick", action="store_true", help="try only the crate's cheap models")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="sites to try at once")
    args = parser.parse_args()

    sites = [s for s in copy_sources() if any(part in str(s) for part in args.only or [""])]
    if not sites:
        sys.exit("no site matches")
    if args.list:
        return print(*(f"{site}{' (excused)' * site.is_excused}" for site in sites), sep="\n")
    models = Models(build())

    def judge(site):
        if args.excused or not site.is_excused:
            if killer := models.killer(site, args.quick):
                return "killed", f" by {killer}"
        return "excused" if site.is_excused else "SURVIVED", ""

    counts = {"killed": 0, "excused": 0, "SURVIVED": 0}
    with ThreadPoolExecutor(args.jobs) as threads:
        for site, (verdict, detail) in zip(sites, threads.map(judge, sites)):
            counts[verdict] += 1
            print(f"{verdict:8} {site}{detail}", flush=True)
    print(f"{len(sites)} sites:", ", ".join(f"{n} {v.lower()}" for v, n in counts.items()))
    sys.exit(counts["SURVIVED"] > 0)


if __name__ == "__main__":
    main()
