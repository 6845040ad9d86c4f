import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.function.Function;

/** Plays scripts from stdin on the JDK's pool. The twin of src/player.rs, with the same trace. */
public final class Player {
    private final ManualPool pool = new ManualPool();
    /** The steps of "main", and of each run such as "7.0". */
    private final Map<String, List<String>> script;
    private final Future<?>[] tasks;
    /** Whoever takes steps locks this, so a task never starts in the middle of its scheduling step. */
    private final StringBuffer trace = new StringBuffer();

    public static void main(String[] arguments) throws Exception {
        Map<String, List<String>> script = new HashMap<>();
        for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            String[] parts = line.split(" ", 2);
            if (parts[0].equals("end")) {
                System.out.print(new Player(script, Integer.parseInt(parts[1])).play() + "end\n");
                script = new HashMap<>();
            } else {
                script.computeIfAbsent(parts[0], who -> new ArrayList<>()).add(parts[1]);
            }
        }
    }

    private Player(Map<String, List<String>> script, int tasks) {
        this.script = script;
        this.tasks = new Future<?>[tasks];
    }

    private String play() throws InterruptedException {
        for (String step : script.get("main")) {
            take(step);
            pool.advance(step.startsWith("advance") ? Long.parseLong(step.split(" ")[1]) : 0);
            trace.append("at " + pool.now + " pending " + pool.getQueue().size());
            trace.append(" terminated " + pool.isTerminated() + " ");
            for (Future<?> task : tasks) {
                trace.append(outcome(task));
            }
            trace.append('\n');
        }
        return trace.toString();
    }

    private void take(String step) {
        synchronized (trace) {
            Object answer = call(step.split(" "));
            trace.append(answer == null ? step + "\n" : step + ": " + answer + "\n");
        }
    }

    /** Returns the pool's answer, or null if the call has none. */
    private Object call(String[] step) {
        switch (step[0]) {
            case "execute" -> {
                return submit(step, pool::submit);
            }
            case "once" -> {
                return submit(step, body -> pool.schedule(body, number(step, 2), MILLISECONDS));
            }
            case "rate" -> {
                return submit(step, body ->
                    pool.scheduleAtFixedRate(body, number(step, 2), number(step, 3), MILLISECONDS));
            }
            case "delay" -> {
                return submit(step, body ->
                    pool.scheduleWithFixedDelay(body, number(step, 2), number(step, 3), MILLISECONDS));
            }
            case "cancel" -> {
                Future<?> task = tasks[number(step, 1)];
                return task == null ? null : task.cancel(false);
            }
            case "shutdown-now" -> {
                // The JDK leaves these unsorted and pending, where the Rust pool sorts and cancels.
                var unstarted = pool.shutdownNow().stream().map(ManualPool.Task.class::cast).sorted().toList();
                unstarted.forEach(task -> task.cancel(false));
                return unstarted.stream().map(Arrays.asList(tasks)::indexOf).toList();
            }
            case "jump" -> pool.now += number(step, 1);
            case "run-delayed" -> pool.setExecuteExistingDelayedTasksAfterShutdownPolicy(step[1].equals("true"));
            case "run-periodic" -> pool.setContinueExistingPeriodicTasksAfterShutdownPolicy(step[1].equals("true"));
            case "shutdown" -> pool.shutdown();
            case "advance", "panic" -> {} // These two happen once the trace is unlocked.
            default -> throw new IllegalArgumentException(step[0]);
        }
        return null;
    }

    private String submit(String[] step, Function<Runnable, Future<?>> schedule) {
        int task = number(step, 1);
        long firstDelay = step.length > 2 ? number(step, 2) : 0;
        int[] runs = {0};
        pool.nextDeadline = pool.now + firstDelay;
        try {
            tasks[task] = schedule.apply(() -> run(task + "." + runs[0]++));
            return "accepted";
        } catch (RejectedExecutionException rejected) {
            return "rejected";
        }
    }

    private void run(String name) {
        trace.append("run " + name + " at " + pool.now + "\n");
        for (String step : script.getOrDefault(name, List.of())) {
            take(step);
            if (step.equals("panic")) {
                throw new RuntimeException("scripted");
            }
        }
    }

    private static char outcome(Future<?> task) throws InterruptedException {
        if (task == null) return '-';
        if (!task.isDone()) return '.';
        if (task.isCancelled()) return 'x';
        try {
            task.get();
            return 'v';
        } catch (ExecutionException failed) {
            return '!';
        }
    }

    private static int number(String[] step, int index) {
        return Integer.parseInt(step[index]);
    }
}

/**
 * The JDK's pool with one worker, on a clock that counts milliseconds by hand. Its own queue,
 * comparison, worker and shutdown code do the work: this only replaces readings of the real clock.
 */
final class ManualPool extends ScheduledThreadPoolExecutor {
    private static final boolean REVERSE_TIES = Boolean.getBoolean("reverseTies");
    private static final Field TIME = field("ScheduledFutureTask", "time");
    private static final Field PERIOD = field("ScheduledFutureTask", "period");
    private static final Field LOCK = field("DelayedWorkQueue", "lock");
    private static final Field AVAILABLE = field("DelayedWorkQueue", "available");
    /**
     * Manual time zero, long ago: after shutdown a task that has left the queue checks against the
     * real clock that it is due, which no wrapper can intercept.
     */
    private static final long ORIGIN = System.nanoTime() - TimeUnit.DAYS.toNanos(3650);

    private final ReentrantLock queueLock = (ReentrantLock) read(LOCK, getQueue());
    private final Condition available = (Condition) read(AVAILABLE, getQueue());
    volatile long now;
    /** The deadline to give to the next task, since decorateTask is not told its delay. */
    volatile long nextDeadline;

    ManualPool() {
        super(1, worker -> {
            Thread thread = new Thread(worker);
            thread.setDaemon(true);
            return thread;
        });
        prestartCoreThread();
    }

    @Override
    protected <V> RunnableScheduledFuture<V> decorateTask(Runnable body, RunnableScheduledFuture<V> inner) {
        Task<V> task = new Task<>(inner);
        task.setDeadline(nextDeadline);
        return task;
    }

    /** Moves the clock on, stopping at each deadline, and returns when nothing is due or running. */
    void advance(long by) {
        awaitRest();
        long target = now + by;
        while (now < target) {
            Task<?> head = (Task<?>) getQueue().peek();
            now = head == null ? target : Math.min(head.deadline(), target);
            awaitRest();
        }
    }

    private void awaitRest() {
        long giveUp = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
        while (!isTerminated() && !workerRests()) {
            if (System.nanoTime() - giveUp > 0) {
                throw new IllegalStateException("the pool never came to rest: " + this);
            }
            LockSupport.parkNanos(10_000);
        }
    }

    /** Whether the worker is waiting in the queue with nothing to do. Wakes it if a task is due. */
    private boolean workerRests() {
        queueLock.lock();
        try {
            Task<?> head = (Task<?>) getQueue().peek();
            if (head != null && head.deadline() <= now) {
                available.signalAll();
                return false;
            }
            boolean isAboutToExit = head == null && isShutdown();
            return queueLock.hasWaiters(available) && !isAboutToExit;
        } finally {
            queueLock.unlock();
        }
    }

    final class Task<V> implements RunnableScheduledFuture<V> {
        private final RunnableScheduledFuture<V> inner;

        Task(RunnableScheduledFuture<V> inner) {
            this.inner = inner;
        }

        long deadline() {
            return TimeUnit.NANOSECONDS.toMillis((long) read(TIME, inner) - ORIGIN);
        }

        void setDeadline(long deadline) {
            try {
                TIME.setLong(inner, ORIGIN + TimeUnit.MILLISECONDS.toNanos(deadline));
            } catch (IllegalAccessException error) {
                throw new AssertionError(error);
            }
        }

        @Override
        public long getDelay(TimeUnit unit) {
            return unit.convert(deadline() - now, MILLISECONDS);
        }

        @Override
        public int compareTo(Delayed delayed) {
            Task<?> other = (Task<?>) delayed;
            int order = inner.compareTo(other.inner);
            return REVERSE_TIES && deadline() == other.deadline() ? -order : order;
        }

        @Override
        public void run() {
            inner.run();
            // A negative period is a fixed delay, which the JDK has just added to the real time.
            long delay = TimeUnit.NANOSECONDS.toMillis(-(long) read(PERIOD, inner));
            if (delay > 0 && getQueue().remove(this)) {
                setDeadline(now + delay);
                getQueue().add(this);
            }
        }

        /** Removes on cancel by hand, because the JDK's policy for that misses wrapped tasks. */
        @Override
        public boolean cancel(boolean interrupt) {
            boolean cancelled = inner.cancel(interrupt);
            if (cancelled) {
                remove(this);
            }
            return cancelled;
        }

        @Override public boolean isPeriodic() { return inner.isPeriodic(); }
        @Override public boolean isCancelled() { return inner.isCancelled(); }
        @Override public boolean isDone() { return inner.isDone(); }

        @Override
        public V get() throws InterruptedException, ExecutionException {
            return inner.get();
        }

        @Override
        public V get(long limit, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
            return inner.get(limit, unit);
        }
    }

    private static Field field(String nestedClass, String name) {
        try {
            String owner = ScheduledThreadPoolExecutor.class.getName() + "$" + nestedClass;
            Field field = Class.forName(owner).getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    private static Object read(Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException error) {
            throw new AssertionError(error);
        }
    }
}
