import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** The twin of the Rust workload {@code pause}, which explains each shape. */
final class Pause {
    private static final long MILLI = Workloads.MILLI;
    private static final long SPAN = 10 * MILLI;
    private static final long LEAD = 20 * MILLI;
    private static final long HEAD_START = 150_000;
    private static final int BURST = 100_000;
    private static final int RUNS_AGAIN_EVERY = 10_000;

    private final Timers timers;
    private final Workloads.Settings settings;
    private final Object[] crowd;
    private final long allowance;
    /** Shorter in a warm-up, like every wait that is made of it. */
    private final long second;

    private final long[] lateness = new long[1 << 18];
    private final Semaphore started = new Semaphore(0);
    private final Thread pacer = new Thread(this::scheduleNearTimers);
    private volatile long end = Long.MAX_VALUE;
    private int scheduled;

    Pause(Timers timers, Workloads.Settings settings) {
        this.timers = timers;
        this.settings = settings;
        crowd = new Object[settings.count()];
        allowance = settings.count() * settings.pace();
        second = (settings.warmUp() ? 30 : 1000) * MILLI;
    }

    String measure() throws InterruptedException {
        var fault = switch (settings.shape()) {
            case "pushed-back" -> pushedBack();
            case "cancelled" -> cancelled();
            case "cascading" -> cascading();
            case "burst" -> burst();
            case "series" -> series();
            default -> throw new IllegalArgumentException("no shape " + settings.shape());
        };
        Reference.reachabilityFence(crowd);
        var sample = Arrays.copyOf(lateness, Math.max(scheduled, 1));
        var figures = Workloads.latenessFigures(sample);
        return Workloads.outcome(figures, sample[0] < 0 ? "early" : fault);
    }

    /** Replacing a timer takes much longer than setting one, so this starts as early as it can. */
    private String pushedBack() throws InterruptedException {
        long oldTime = now() + allowance + 3 * second;
        fill(() -> around(oldTime) - now());
        pacer.start();
        sleepUntil(now() + second);
        for (int index = 0; index < crowd.length; index++) {
            timers.cancel(crowd[index]);
            crowd[index] = timers.schedule(settings.delay(), 0);
        }
        boolean inTime = now() + second < oldTime;
        stopAt(oldTime + second * 3 / 10);
        return inTime ? Workloads.faultUnlessRuns(0) : "falls_behind";
    }

    private String cancelled() throws InterruptedException {
        fill(settings::delay);
        pacer.start();
        sleepUntil(now() + second);
        for (int index = 0; index < crowd.length; index++) {
            if (index % 3 != 2) {
                timers.cancel(crowd[index]);
            }
        }
        stopAt(now() + 3 * second);
        return Workloads.faultUnlessRuns(0);
    }

    private String cascading() throws InterruptedException {
        long time = now() + allowance / 2 + 3 * second;
        fill(() -> around(time) - now());
        boolean inTime = now() + 2 * second < time;
        pacer.start();
        stopAt(time - 5 * MILLI);
        return inTime ? null : "falls_behind";
    }

    private String burst() throws InterruptedException {
        fill(settings::delay);
        pacer.start();
        passBurst(second);
        sleepUntil(now() + second);
        passBurst(0);
        stopAt(now() + 3 * second);
        return Workloads.faultUnlessRuns(0);
    }

    private void passBurst(long stay) {
        var burst = new Object[BURST];
        Arrays.setAll(burst, _ -> {
            var captured = new long[64];
            return timers.schedule(settings.delay(), () -> Workloads.run(captured[0]));
        });
        sleepUntil(now() + stay);
        Arrays.stream(burst).forEach(timers::cancel);
    }

    private String series() throws InterruptedException {
        long firstRuns = now() + second;
        long secondRuns = firstRuns + allowance + 2 * second;
        for (int index = 0; index < crowd.length; index++) {
            long first = firstRuns + index * settings.pace();
            boolean again = index % RUNS_AGAIN_EVERY == 0;
            timers.repeat(first - now(), again ? around(secondRuns) - first : settings.delay(), 0);
        }
        boolean allRan = Workloads.waitForRuns(crowd.length);
        pacer.start();
        stopAt(Math.max(secondRuns + second * 3 / 10, now() + 2 * second));
        return allRan ? null : "miscounts";
    }

    private void fill(LongSupplier delay) {
        Arrays.setAll(crowd, _ -> timers.schedule(delay.getAsLong(), 0));
    }

    private void scheduleNearTimers() {
        for (long next = now() + LEAD; next <= end; next += MILLI) {
            long deadline = next;
            int index = scheduled++;
            sleepUntil(deadline - LEAD - HEAD_START);
            timers.schedule(deadline - now(), () -> {
                lateness[index] = now() - deadline;
                started.release();
            });
        }
    }

    private void stopAt(long time) throws InterruptedException {
        end = time;
        pacer.join();
        if (!started.tryAcquire(scheduled, Workloads.PATIENCE, NANOSECONDS)) {
            throw new IllegalStateException("a near timer was lost");
        }
    }

    private static long around(long time) {
        return time + ThreadLocalRandom.current().nextLong(SPAN);
    }

    private static long now() {
        return Workloads.now();
    }

    private static void sleepUntil(long time) {
        while (now() < time) {
            LockSupport.parkNanos(time - now());
        }
    }
}
