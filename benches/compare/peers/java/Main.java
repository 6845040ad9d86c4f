/** Makes one measurement. The harness passes every setting, as a system property. */
final class Main {
    private static final int WARM_UP_ROUNDS = 2;

    public static void main(String[] args) throws Exception {
        var settings = Workloads.Settings.fromProperties();
        for (int round = 0; round < WARM_UP_ROUNDS; round++) {
            var timers = start();
            new Workloads(timers, settings.forWarmUp()).measure();
            timers.stop();
            System.gc();
        }
        System.out.println(new Workloads(start(), settings).measure());
        Runtime.getRuntime().halt(0);
    }

    private static Timers start() throws ReflectiveOperationException {
        int workers = Integer.getInteger("workers");
        return switch (System.getProperty("contestant")) {
            case "stpe" -> Jdk.stpe(workers);
            case "fork-join" -> Jdk.forkJoin(workers);
            // By name, so that the others compile without Netty's jars.
            case "netty" -> (Timers) Class.forName("Netty").getConstructor().newInstance();
            default -> throw new IllegalArgumentException("unknown contestant");
        };
    }
}
