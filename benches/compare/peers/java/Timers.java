/** A contestant. A process loads only one, so the JIT inlines every call. Times are nanoseconds. */
interface Timers {
    /** Sets a timer that captures {@code word} and passes it to {@link Workloads#run}. */
    Object schedule(long delay, long word);

    /** Sets a timer for any task, where the cost of the call is not what is measured. */
    Object schedule(long delay, Runnable task);

    void cancel(Object timer);

    void repeat(long first, long period, long word);

    void stop() throws InterruptedException;
}
