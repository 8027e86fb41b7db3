// Every class loader leaves a package of this name to the JVM's own, so all classes see the one copy.
package java.tamiz;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.zip.ZipEntry;

/**
 * Notes which of the project's classes a JVM loads, which methods it enters and which files it opens.
 *
 * <p>Each finding is one line, written at once, so that a JVM which is halted loses none.
 */
public final class Agent implements ClassFileTransformer {
    /** The classes of the JDK through which files are opened and programs are started. */
    private static final List<String> GATES = Arrays.asList(
            "java/io/FileInputStream",
            "java/io/RandomAccessFile",
            "java/lang/ProcessImpl",
            "java/util/zip/ZipFile",
            "sun/nio/fs/UnixFileSystemProvider");

    /** These start programs that run none of the project's code. */
    private static final List<String> HARMLESS_STARTERS =
            Arrays.asList("net.bytebuddy.agent.", "org.apache.maven.surefire.booter.PpidChecker");

    private static final Set<String> packages = new HashSet<>();
    private static final Set<String> written = new HashSet<>();

    /** By class and method, the line to write when it is first entered. */
    private static final String[][] pending = new String[Short.MAX_VALUE][];

    private static int classes;
    private static File report;
    private static OutputStream output;

    private Agent() {}

    /** The folder holds the list of the project's packages, and the folder for the reports. */
    public static void premain(String folder, Instrumentation jvm) throws IOException {
        packages.addAll(Files.readAllLines(new File(folder, "packages").toPath()));
        report = File.createTempFile("jvm", ".seen", new File(folder, "recorded"));
        output = new FileOutputStream(report);
        try {
            // Loading a class from within the transformer would start the transformer again.
            Class.forName("java.tamiz.Rewriter");
            List<Class<?>> gates = new ArrayList<>();
            for (String gate : GATES) {
                gates.add(Class.forName(gate.replace('/', '.')));
            }
            // Such a transformer comes after JaCoCo's, which so gets the bytes that it expects.
            jvm.addTransformer(new Agent(), true);
            jvm.retransformClasses(gates.toArray(new Class<?>[0]));
        } catch (Exception | LinkageError error) {
            write("blind");
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> known, ProtectionDomain domain, byte[] bytes) {
        boolean isGate = GATES.contains(name);
        if (!isGate && (name == null || loader == null || !isOwn(name))) {
            return null;
        }
        try {
            Rewriter rewriter = new Rewriter(bytes);
            return isGate ? rewriter.withGateProbes() : withProbes(name, rewriter);
        } catch (IOException | RuntimeException error) {
            write(isGate ? "blind" : "unwatched\t" + name + "\t");
            return null;
        }
    }

    private static byte[] withProbes(String name, Rewriter rewriter) throws IOException {
        int index = nextIndex();
        List<String> lines = new ArrayList<>();
        byte[] rewritten = rewriter.withEntryProbes(index, lines);
        String start = "class\t" + name + "\t" + rewriter.sourceFile + "\t";
        String[] methods = new String[lines.size()];
        boolean hasLines = false;
        for (int method = 0; method < methods.length; method++) {
            methods[method] = start + lines.get(method);
            hasLines |= !lines.get(method).isEmpty();
        }
        pending[index] = methods;
        write(hasLines || methods.length == 0 ? start : "unwatched\t" + name + "\t" + rewriter.sourceFile);
        return rewritten;
    }

    private static synchronized int nextIndex() {
        return classes++;
    }

    private static boolean isOwn(String name) {
        return packages.contains(name.substring(0, Math.max(0, name.lastIndexOf('/'))));
    }

    /** Called by a probe. */
    public static void enter(int type, int method) {
        String line = pending[type][method];
        if (line != null) {
            write(line);
            pending[type][method] = null;
        }
    }

    /** Called by a probe. */
    public static void open(Object file) {
        if (file instanceof ZipEntry) {
            String name = ((ZipEntry) file).getName();
            if (!name.endsWith(".class") || isOwn(name)) {
                write("open\t" + name);
            }
        } else if (file instanceof File || file instanceof Path) {
            String path = file.toString();
            write("open\t" + (path.startsWith("/") ? path : System.getProperty("user.dir") + "/" + path));
        }
    }

    /** Called by a probe. */
    public static void start(Object unused) {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            for (String starter : HARMLESS_STARTERS) {
                if (frame.getClassName().startsWith(starter)) {
                    return;
                }
            }
        }
        write("blind");
    }

    private static synchronized void write(String line) {
        try {
            if (written.add(line)) {
                output.write((line + "\n").getBytes(StandardCharsets.UTF_8));
            }
        } catch (IOException error) {
            // A report that lacks a line would spare too much.
            report.delete();
        }
    }
}
