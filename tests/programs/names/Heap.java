import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;

/** Keeps arrays and classes. Prints what the JVM has committed for its heap, and then for Metaspace. */
public class Heap {
    static final List<Object> KEPT = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        for (int count = 0; count < 20000; count++) KEPT.add(new byte[1000]);
        for (int count = 0; count < 500; count++) {
            KEPT.add(Proxy.newProxyInstance(new ClassLoader() {}, new Class<?>[] {List.class}, (self, method, values) -> null));
        }
        System.out.println(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getCommitted());
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getName().equals("Metaspace")) System.out.println(pool.getUsage().getCommitted());
        }
        System.in.read();
    }
}
