import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.concurrent.Callable;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** The JDK's two schedulers. */
record Jdk(ScheduledExecutorService pool) implements Timers {
    static Jdk stpe(int workers) {
        var pool = new ScheduledThreadPoolExecutor(workers);
        pool.setRemoveOnCancelPolicy(true);
        return new Jdk(pool);
    }

    static Jdk forkJoin(int workers) {
        return new Jdk(new ForkJoinPool(workers));
    }

    @Override
    public Object schedule(long delay, long word) {
        // A Runnable would cost ScheduledThreadPoolExecutor an adapter object.
        Callable<Void> task = () -> {
            Workloads.run(word);
            return null;
        };
        return pool.schedule(task, delay, NANOSECONDS);
    }

    @Override
    public Object schedule(long delay, Runnable task) {
        return pool.schedule(task, delay, NANOSECONDS);
    }

    @Override
    public void cancel(Object timer) {
        ((Future<?>) timer).cancel(false);
    }

    @Override
    public void repeat(long first, long period, long word) {
        pool.scheduleAtFixedRate(() -> Workloads.run(word), first, period, NANOSECONDS);
    }

    @Override
    public void stop() throws InterruptedException {
        pool.shutdownNow();
        pool.awaitTermination(1, MINUTES);
    }
}
