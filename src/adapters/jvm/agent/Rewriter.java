package java.tamiz;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;

/**
 * Puts a call of the agent before the code of a class's methods. Chapter 4 of the JVM specification gives the format.
 *
 * <p>Jumps are relative, so only the tables that hold offsets need mending. A library for this would have to be shipped
 * as a binary, and would refuse each newer class file version.
 */
final class Rewriter {
    /** The length of a probe. It is a multiple of four, which keeps the alignment of switches. */
    private static final int SHIFT = 12;

    /** The agent's methods, each with its descriptor. */
    private static final String[][] CALLS = {
        {"enter", "(II)V"}, {"open", "(Ljava/lang/Object;)V"}, {"start", "(Ljava/lang/Object;)V"}
    };

    private static final int ENTER = 0;
    private static final int OPEN = 1;
    private static final int START = 2;

    /** Empty if the compiler left it out. */
    String sourceFile = "";

    private final ByteBuffer in;
    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    private final DataOutputStream out = new DataOutputStream(bytes);
    private String[] texts;
    private StringBuilder lines;

    Rewriter(byte[] original) {
        in = ByteBuffer.wrap(original);
    }

    /** Adds to {@code methods} the line numbers of each method that has code. */
    byte[] withEntryProbes(int type, List<String> methods) throws IOException {
        return rewrite(type, methods);
    }

    /** For a class of the JDK, whose methods are given a file or start a program. */
    byte[] withGateProbes() throws IOException {
        return rewrite(0, null);
    }

    private byte[] rewrite(int type, List<String> methods) throws IOException {
        copy(8);
        copyConstants();
        copy(6);
        copy(2 * copyShort());
        for (int fields = copyShort(); fields > 0; fields--) {
            copy(6);
            copyAttributes(null);
        }
        for (int count = copyShort(); count > 0; count--) {
            boolean isStatic = (copyShort() & 8) != 0;
            String name = texts[copyShort()];
            String descriptor = texts[copyShort()];
            lines = null;
            copyAttributes(methods == null ? gateProbe(name, descriptor, isStatic) : entryProbe(type, methods.size()));
            if (methods != null && lines != null) {
                methods.add(lines.toString());
            }
        }
        copyAttributes(null);
        return bytes.toByteArray();
    }

    /** It pushes two shorts and calls the agent. The rest is nop. */
    private byte[] entryProbe(int type, int method) {
        ByteBuffer probe = ByteBuffer.allocate(SHIFT);
        probe.put((byte) 0x11).putShort((short) type).put((byte) 0x11).putShort((short) method);
        return probe.put((byte) 0xb8).putShort(reference(ENTER)).array();
    }

    /** It calls the agent with the first argument. Null for a method that needs no probe. */
    private byte[] gateProbe(String name, String descriptor, boolean isStatic) {
        boolean starts = name.equals("start") && descriptor.startsWith("([");
        boolean opens = descriptor.startsWith("(Ljava/io/File;") && name.equals("<init>")
                || descriptor.startsWith("(Ljava/util/zip/ZipEntry;") && name.equals("getInputStream")
                || descriptor.startsWith("(Ljava/nio/file/Path;") && (name.endsWith("Channel") || name.equals("copy"));
        if (!starts && !opens) {
            return null;
        }
        ByteBuffer probe = ByteBuffer.allocate(SHIFT).put((byte) (isStatic ? 0x2a : 0x2b));
        return probe.put((byte) 0xb8).putShort(reference(starts ? START : OPEN)).array();
    }

    /** The index of the constant that names one of the calls. */
    private short reference(int call) {
        return (short) (texts.length + 5 + 4 * call);
    }

    /** Also appends the agent's class, and four constants for each call. */
    private void copyConstants() throws IOException {
        texts = new String[readShort()];
        writeShort(texts.length + 2 + 4 * CALLS.length);
        for (int index = 1; index < texts.length; index++) {
            int tag = copyByte();
            if (tag == 1) {
                int length = copyShort();
                texts[index] = new String(in.array(), in.position(), length, StandardCharsets.UTF_8);
                copy(length);
            } else {
                // The length of a constant, by its tag.
                copy("---4488224444--324422".charAt(tag) - '0');
                index += tag == 5 || tag == 6 ? 1 : 0;
            }
        }
        appendText("java/tamiz/Agent");
        out.writeByte(7);
        writeShort(texts.length);
        for (int call = 0; call < CALLS.length; call++) {
            int name = texts.length + 2 + 4 * call;
            appendText(CALLS[call][0]);
            appendText(CALLS[call][1]);
            appendPair(12, name, name + 1);
            appendPair(10, texts.length + 1, name + 2);
        }
    }

    private void appendText(String text) throws IOException {
        out.writeByte(1);
        out.writeUTF(text);
    }

    private void appendPair(int tag, int first, int second) throws IOException {
        out.writeByte(tag);
        writeShort(first);
        writeShort(second);
    }

    private void copyAttributes(byte[] probe) throws IOException {
        for (int count = copyShort(); count > 0; count--) {
            String name = texts[copyShort()];
            int length = in.getInt();
            if (name.equals("Code") && probe != null) {
                copyCode(length, probe);
                continue;
            }
            if (name.equals("SourceFile")) {
                sourceFile = texts[in.getShort(in.position()) & 0xffff];
            }
            out.writeInt(length);
            copy(length);
        }
    }

    private void copyCode(int length, byte[] probe) throws IOException {
        lines = new StringBuilder();
        out.writeInt(length + SHIFT + growthOfFrames());
        writeShort(Math.max(2, readShort()));
        copy(2);
        int size = in.getInt();
        out.writeShort(0);
        writeShort(size + SHIFT);
        out.write(probe);
        copy(size);
        for (int handlers = copyShort(); handlers > 0; handlers--) {
            shift();
            shift();
            shift();
            copy(2);
        }
        for (int count = copyShort(); count > 0; count--) {
            copyTable(texts[copyShort()], in.getInt());
        }
    }

    /** The first frame must take its long form, if it has the short one. This looks ahead from the start of the code. */
    private int growthOfFrames() {
        int at = in.position() + 8 + in.getInt(in.position() + 4);
        at += 2 + 8 * (in.getShort(at) & 0xffff);
        int count = in.getShort(at);
        for (at += 2; count > 0; count--, at += 6 + in.getInt(at + 2)) {
            if (texts[in.getShort(at) & 0xffff].equals("StackMapTable")) {
                return startsShort(at + 6) ? 2 : 0;
            }
        }
        return 0;
    }

    private boolean startsShort(int frames) {
        return in.getShort(frames) != 0 && in.get(frames + 2) >= 0;
    }

    private void copyTable(String name, int length) throws IOException {
        boolean hasFrames = name.equals("StackMapTable");
        out.writeInt(length + (hasFrames && startsShort(in.position()) ? 2 : 0));
        if (hasFrames) {
            for (int frame = 0, count = copyShort(); frame < count; frame++) {
                copyFrame(frame == 0);
            }
        } else if (name.equals("LineNumberTable")) {
            for (int count = copyShort(); count > 0; count--) {
                shift();
                lines.append(copyShort()).append(' ');
            }
        } else if (name.startsWith("LocalVariable")) {
            for (int count = copyShort(); count > 0; count--) {
                // Libraries know a parameter by its starting at 0.
                int start = readShort();
                writeShort(start == 0 ? 0 : start + SHIFT);
                writeShort(readShort() + (start == 0 ? SHIFT : 0));
                copy(6);
            }
        } else {
            copy(length);
        }
    }

    /** Each frame but the first is placed by its distance from the one before. */
    private void copyFrame(boolean isFirst) throws IOException {
        int kind = in.get() & 0xff;
        if (kind >= 128) {
            out.writeByte(kind);
            writeShort(readShort() + (isFirst ? SHIFT : 0));
        } else if (isFirst) {
            out.writeByte(kind < 64 ? 251 : 247);
            writeShort(kind % 64 + SHIFT);
        } else {
            out.writeByte(kind);
        }
        if (kind == 255) {
            copyTypes(copyShort());
            copyTypes(copyShort());
        } else {
            copyTypes(kind >= 64 && kind <= 247 ? 1 : Math.max(0, kind - 251));
        }
    }

    private void copyTypes(int count) throws IOException {
        for (int type = 0; type < count; type++) {
            int tag = copyByte();
            if (tag == 7) {
                copy(2);
            } else if (tag == 8) {
                shift();
            }
        }
    }

    private void shift() throws IOException {
        writeShort(readShort() + SHIFT);
    }

    private int readShort() {
        return in.getShort() & 0xffff;
    }

    private void writeShort(int value) throws IOException {
        if (value > 0xffff) {
            throw new IOException("the class has no room for probes");
        }
        out.writeShort(value);
    }

    private int copyByte() throws IOException {
        int value = in.get();
        out.writeByte(value);
        return value;
    }

    private int copyShort() throws IOException {
        int value = readShort();
        out.writeShort(value);
        return value;
    }

    private void copy(int length) throws IOException {
        byte[] part = new byte[length];
        in.get(part);
        out.write(part);
    }
}
