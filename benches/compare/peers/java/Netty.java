import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.netty.util.HashedWheelTimer;
import io.netty.util.Timeout;
import io.netty.util.TimerTask;

/** Netty's wheel, which runs tasks on its one thread. */
public final class Netty implements Timers {
    private final HashedWheelTimer wheel = new HashedWheelTimer(1, MILLISECONDS, 4096);

    /** A stopped wheel throws at a series that sets its next run. */
    private volatile boolean stopped;

    @Override
    public Object schedule(long delay, long word) {
        return wheel.newTimeout(_ -> Workloads.run(word), delay, NANOSECONDS);
    }

    @Override
    public Object schedule(long delay, Runnable task) {
        return wheel.newTimeout(_ -> task.run(), delay, NANOSECONDS);
    }

    @Override
    public void cancel(Object timer) {
        ((Timeout) timer).cancel();
    }

    @Override
    public void repeat(long first, long period, long word) {
        var series = new TimerTask() {
            long due = System.nanoTime() + first;

            @Override
            public void run(Timeout timeout) {
                Workloads.run(word);
                due += period;
                if (!stopped) {
                    wheel.newTimeout(this, due - System.nanoTime(), NANOSECONDS);
                }
            }
        };
        wheel.newTimeout(series, first, NANOSECONDS);
    }

    @Override
    public void stop() {
        stopped = true;
        wheel.stop();
    }
}
