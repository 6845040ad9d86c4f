import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.nio.file.Files;
import java.nio.file.Path;

/** The process's CPU time, memory and wake-ups. */
final class Meter {
    private static final int CLOCK_PROCESS_CPUTIME_ID = 2;

    // The JDK's own figure for the process moves in steps of 10 ms.
    private static final MethodHandle CLOCK_GETTIME = Linker.nativeLinker().downcallHandle(
            Linker.nativeLinker().defaultLookup().findOrThrow("clock_gettime"),
            FunctionDescriptor.ofVoid(JAVA_INT, ADDRESS));

    static long cpuNanos() {
        try (var arena = Arena.ofConfined()) {
            var time = arena.allocate(JAVA_LONG, 2);
            CLOCK_GETTIME.invokeExact(CLOCK_PROCESS_CPUTIME_ID, time);
            return time.getAtIndex(JAVA_LONG, 0) * 1_000_000_000 + time.getAtIndex(JAVA_LONG, 1);
        } catch (Throwable error) {
            throw new AssertionError(error);
        }
    }

    /** The least that could be resident: what a JVM really holds depends on its heap settings. */
    static long liveBytes() {
        System.gc();
        return ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP)
                .mapToLong(pool -> pool.getCollectionUsage().getUsed())
                .sum();
    }

    /** How often the pool's threads have gone to sleep. The JVM's housekeeping does not count. */
    static long wakeups() throws IOException {
        long total = 0;
        try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (var thread : threads) {
                var status = Files.readAllLines(thread.resolve("status"));
                if (status.getFirst().matches("Name:\\s+(pool-|ForkJoin).*")) {
                    total += status.stream()
                            .filter(line -> line.startsWith("voluntary_ctxt_switches"))
                            .mapToLong(line -> Long.parseLong(line.split("\\s+")[1]))
                            .sum();
                }
            }
        }
        return total;
    }
}
