import java.io.IOException;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;

/** The twins of the Rust workloads. Each returns its outcome as a line of JSON. */
record Workloads(Timers timers, Settings settings) {
    static final long MILLI = 1_000_000;
    private static final long TAIL_MILLIS = 150;
    static final long PATIENCE = 60_000 * MILLI;
    private static final int CHECK_EVERY = 64;
    private static final long BUSY_NANOS = 2000;
    private static final long ORIGIN = System.nanoTime();

    private static final LongAdder RUNS = new LongAdder();
    private static volatile boolean ranEarly;

    /** Each holds its timer's deadline, until the timer replaces that with its lateness. */
    private static long[] probes;

    record Settings(String workload, int count, int live, int threads, boolean prefill,
            long shortest, long longest, String shape, long pace, boolean warmUp) {
        static Settings fromProperties() {
            return new Settings(System.getProperty("workload"), Integer.getInteger("count"),
                    Integer.getInteger("live"), Integer.getInteger("threads"),
                    Boolean.getBoolean("prefill"), Long.getLong("from-ms") * MILLI,
                    Long.getLong("to-ms") * MILLI, System.getProperty("shape"),
                    Long.getLong("pace-ns"), false);
        }

        /** The same, but shorter where a full round would be mostly waiting or filling. */
        Settings forWarmUp() {
            var hot = workload.equals("sparse") ? "dense" : workload;
            int fewer = switch (hot) {
                case "dense", "busy" -> 20_000;
                case "pause" -> 50_000;
                case "hold" -> 1000;
                default -> count;
            };
            return new Settings(hot, fewer, Math.min(live, 100_000), threads, prefill, shortest,
                    longest, shape, pace, true);
        }

        long delay() {
            return ThreadLocalRandom.current().nextLong(shortest, longest + 1);
        }
    }

    /** Every timer's body. A positive word is a deadline to check, a negative one names a probe. */
    static void run(long word) {
        if (word < 0) {
            probes[(int) ~word] = now() - probes[(int) ~word];
        } else if (word > 0 && now() < word) {
            ranEarly = true;
        }
        RUNS.increment();
    }

    String measure() throws InterruptedException, IOException {
        RUNS.reset();
        return switch (settings.workload) {
            case "churn" -> churn();
            case "fire" -> fire();
            case "reset" -> reset();
            case "periodic" -> periodic();
            case "hold" -> hold();
            case "sparse" -> lateness(1);
            case "dense" -> lateness(50);
            case "busy" -> busy();
            case "pause" -> new Pause(timers, settings).measure();
            case "idle" -> idle();
            case "shutdown-now" -> shutdownNow();
            default -> throw new IllegalArgumentException("no workload " + settings.workload);
        };
    }

    private String churn() throws InterruptedException {
        int each = Math.ceilDiv(settings.count, settings.threads);
        var rings = new Object[settings.threads][settings.live];
        if (settings.prefill) {
            inParallel(thread -> replaceOldest(rings[thread], settings.live));
            settle();
        }
        long cpu = Meter.cpuNanos();
        inParallel(thread -> replaceOldest(rings[thread], each));
        return outcome(cpuAfterTail(cpu, each * settings.threads), faultUnlessRuns(0));
    }

    private void replaceOldest(Object[] ring, int count) {
        for (int done = 0, oldest = 0; done < count; done++) {
            if (ring[oldest] != null) {
                timers.cancel(ring[oldest]);
            }
            ring[oldest] = timers.schedule(settings.delay(), 0);
            oldest = oldest + 1 == ring.length ? 0 : oldest + 1;
        }
    }

    private String fire() throws InterruptedException {
        int each = Math.ceilDiv(settings.count, settings.threads);
        int all = each * settings.threads;
        long cpu = Meter.cpuNanos();
        inParallel(_ -> {
            for (int index = 0; index < each; index++) {
                long delay = settings.delay();
                timers.schedule(delay, index % CHECK_EVERY == 0 ? now() + delay : 0);
            }
        });
        waitForRuns(all);
        return outcome(cpuAfterTail(cpu, all), faultUnlessRuns(all));
    }

    private String reset() throws InterruptedException {
        int each = Math.ceilDiv(settings.count, settings.threads);
        var timersOf = new Object[settings.threads][settings.live];
        for (var live : timersOf) {
            Arrays.setAll(live, _ -> timers.schedule(settings.longest, 0));
        }
        settle();
        long cpu = Meter.cpuNanos();
        inParallel(thread -> {
            var live = timersOf[thread];
            for (int done = 0; done < each; done++) {
                int index = ThreadLocalRandom.current().nextInt(live.length);
                timers.cancel(live[index]);
                live[index] = timers.schedule(settings.longest, 0);
            }
        });
        return outcome(cpuAfterTail(cpu, each * settings.threads), faultUnlessRuns(0));
    }

    private String periodic() throws InterruptedException {
        long scheduled = now();
        for (int series = 0; series < settings.count; series++) {
            timers.repeat(settings.delay(), settings.longest, 0);
        }
        Thread.sleep(2 * TAIL_MILLIS);
        long cpu = Meter.cpuNanos(), start = now(), before = RUNS.sum();
        Thread.sleep(settings.warmUp ? 200 : 2000);
        long made = RUNS.sum() - before;
        var cost = figure("cpu_ns", (double) (Meter.cpuNanos() - cpu) / Math.max(made, 1));
        if (before + made > owedIn(now() - scheduled + settings.longest)) {
            return outcome(cost, "early");
        }
        return outcome(cost, made >= 0.98 * owedIn(now() - start) ? null : "falls_behind");
    }

    private double owedIn(long nanos) {
        return (double) settings.count * nanos / settings.longest;
    }

    private String hold() throws InterruptedException {
        var held = new Object[settings.count];
        long before = Meter.liveBytes();
        Arrays.setAll(held, _ -> timers.schedule(settings.delay(), 0));
        settle();
        double bytes = Meter.liveBytes() - before;
        Reference.reachabilityFence(held);
        return outcome(figure("bytes", bytes / held.length), faultUnlessRuns(0));
    }

    private String lateness(int perMilli) throws InterruptedException {
        probes = new long[settings.count];
        long cpu = Meter.cpuNanos(), nextBatch = now();
        for (int index = 0; index < probes.length; index++) {
            long delay = settings.delay();
            probes[index] = now() + delay;
            timers.schedule(delay, ~index);
            if ((index + 1) % perMilli == 0) {
                nextBatch += MILLI;
                LockSupport.parkNanos(nextBatch - now());
            }
        }
        waitForRuns(probes.length);
        var cost = cpuAfterTail(cpu, probes.length);
        var figures = cost + "," + latenessFigures(probes);
        return outcome(figures, probes[0] < 0 ? "early" : faultUnlessRuns(probes.length));
    }

    /** Sorts {@code nanos}. */
    static String latenessFigures(long[] nanos) {
        Arrays.sort(nanos);
        return String.join(",",
                figure("median_late_us", nanos[nanos.length / 2] / 1e3),
                figure("p99_late_us", nanos[(int) (nanos.length * 99L / 100)] / 1e3),
                figure("worst_late_us", nanos[nanos.length - 1] / 1e3));
    }

    private String busy() throws InterruptedException {
        long start = now() + TAIL_MILLIS * MILLI + settings.count * settings.pace;
        var end = new AtomicLong();
        for (int index = 0; index < settings.count; index++) {
            boolean notesEnd = index % CHECK_EVERY == 0;
            timers.schedule(start + settings.delay() - now(), () -> {
                long done = now() + BUSY_NANOS;
                while (now() < done) {}
                if (notesEnd) {
                    end.accumulateAndGet(now(), Math::max);
                }
                RUNS.increment();
            });
        }
        boolean inTime = now() < start;
        waitForRuns(settings.count);
        var each = figure("wall_ns", (double) (end.get() - start) / settings.count);
        return outcome(each, inTime ? faultUnlessRuns(settings.count) : "falls_behind");
    }

    private String idle() throws InterruptedException, IOException {
        timers.schedule(3_600_000 * MILLI, 0);
        settle();
        long before = Meter.wakeups();
        Thread.sleep(settings.warmUp ? 0 : 1000);
        return outcome(figure("wakeups_per_s", Meter.wakeups() - before), faultUnlessRuns(0));
    }

    private String shutdownNow() throws InterruptedException {
        for (int index = 0; index < settings.live; index++) {
            timers.schedule(settings.delay(), 0);
        }
        settle();
        long cpu = Meter.cpuNanos();
        timers.stop();
        return outcome(cpuAfterTail(cpu, settings.live), faultUnlessRuns(0));
    }

    static long now() {
        return System.nanoTime() - ORIGIN;
    }

    private void inParallel(IntConsumer work) throws InterruptedException {
        var others = new ArrayList<Thread>();
        for (int index = 1; index < settings.threads; index++) {
            int thread = index;
            others.add(Thread.ofPlatform().start(() -> work.accept(thread)));
        }
        work.accept(0);
        for (var thread : others) {
            thread.join();
        }
    }

    private void settle() throws InterruptedException {
        Thread.sleep(settings.warmUp ? 0 : 2 * TAIL_MILLIS);
    }

    static boolean waitForRuns(int expected) throws InterruptedException {
        for (long start = now(); RUNS.sum() < expected && now() - start < PATIENCE;) {
            Thread.sleep(5);
        }
        return RUNS.sum() >= expected;
    }

    private String cpuAfterTail(long since, int operations) throws InterruptedException {
        Thread.sleep(settings.warmUp ? 0 : TAIL_MILLIS);
        return figure("cpu_ns", (double) (Meter.cpuNanos() - since) / operations);
    }

    static String faultUnlessRuns(int expected) {
        return ranEarly ? "early" : RUNS.sum() == expected ? null : "miscounts";
    }

    private static String figure(String metric, double value) {
        return "\"" + metric + "\":" + value;
    }

    static String outcome(String figures, String fault) {
        var verdict = fault == null ? "" : ",\"fault\":\"" + fault + "\"";
        return "{\"figures\":{" + figures + "}" + verdict + "}";
    }
}
