package dev.taskcoordinator.sdk;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.taskcoordinator.protocol.v1.Location;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Finds where a class or a method is written, from its class file's debugging tables. */
final class SourceLocator {
  private static final List<String> SOURCE_ROOTS =
      List.of("src/main/java", "src/test/java", "src", "");
  private static final Pattern END_OF_DECLARATION = Pattern.compile("(?m)[;{}]\\s*(//.*)?$");

  private record Source(String file, List<String> text, Map<String, Integer> firstStatements) {}

  private final Map<Class<?>, Source> sources = new HashMap<>();

  Location locate(Class<?> type) {
    Source source = sources.computeIfAbsent(type, SourceLocator::read);
    String declaration = "\\b(class|record|enum|interface)\\s+" + word(type.getSimpleName());
    return location(source, lastMatch(source, declaration, source.text().size(), 0));
  }

  /** A class file knows only the lines of statements, so the source is searched upwards. */
  Location locate(Method method) {
    Source source = sources.computeIfAbsent(method.getDeclaringClass(), SourceLocator::read);
    String key = method.getName() + Type.getMethodDescriptor(method);
    int statement = source.firstStatements().getOrDefault(key, 0);
    String declaration = "[\\w>\\]](?<!return)\\s+" + word(method.getName()) + "\\s*\\(";
    return location(source, lastMatch(source, declaration, statement, statement));
  }

  /** The method's Javadoc, or "" if it has none or the source was not shipped. */
  String documentation(Method method) {
    int line = locate(method).getLine();
    List<String> text = sources.get(method.getDeclaringClass()).text();
    if (line < 1 || line > text.size()) {
      return "";
    }
    String above = String.join("\n", text.subList(0, line - 1));
    int start = above.lastIndexOf("/**");
    int end = above.indexOf("*/", start + "/**".length());
    // Only annotations and modifiers stand between a method and its own comment.
    if (start < 0 || end < 0 || END_OF_DECLARATION.matcher(above.substring(end)).find()) {
      return "";
    }
    return above.substring(start + "/**".length(), end).replaceAll("(?m)^[ \\t]*\\* ?", "").strip();
  }

  private static String word(String name) {
    return Pattern.quote(name) + "\\b";
  }

  private static int lastMatch(Source source, String regex, int lastLine, int otherwise) {
    Pattern pattern = Pattern.compile(regex);
    for (int line = Math.min(lastLine, source.text().size()); line > 0; line--) {
      if (pattern.matcher(source.text().get(line - 1)).find()) {
        return line;
      }
    }
    return otherwise;
  }

  private static Location location(Source source, int line) {
    return Location.newBuilder().setFile(source.file()).setLine(line).build();
  }

  private static Source read(Class<?> type) {
    String binary = type.getName().replace('.', '/');
    DebugTables tables = new DebugTables();
    try (InputStream bytes = type.getResourceAsStream("/" + binary + ".class")) {
      new ClassReader(bytes).accept(tables, ClassReader.SKIP_FRAMES);
    } catch (IOException | IllegalArgumentException e) {
      // No class file, or one newer than ASM knows. The handler works without its line.
    }
    String file =
        tables.fileName == null
            ? binary.replaceFirst("\\$.*", "") + ".java"
            : binary.substring(0, binary.lastIndexOf('/') + 1) + tables.fileName;
    for (Path project : projectFolders(type)) {
      for (String root : SOURCE_ROOTS) {
        Path path = project.resolve(root).resolve(file);
        try {
          List<String> text = new String(Files.readAllBytes(path), UTF_8).lines().toList();
          return new Source(path.toString(), text, tables.firstStatements);
        } catch (IOException e) {
          // The source is under another root, or was not shipped.
        }
      }
    }
    return new Source(file, List.of(), tables.firstStatements);
  }

  /** The working directory, then the folders above the class's jar or output folder. */
  private static List<Path> projectFolders(Class<?> type) {
    List<Path> folders = new ArrayList<>(List.of(Path.of("")));
    CodeSource code = type.getProtectionDomain().getCodeSource();
    if (code != null && code.getLocation() != null) {
      try {
        Path output = Path.of(code.getLocation().toURI());
        for (Path folder = output.getParent(); folder != null; folder = folder.getParent()) {
          folders.add(folder);
        }
      } catch (URISyntaxException | RuntimeException e) {
        // The class did not come from a plain file.
      }
    }
    return folders;
  }

  private static final class DebugTables extends ClassVisitor {
    final Map<String, Integer> firstStatements = new HashMap<>();
    @Nullable String fileName;

    DebugTables() {
      super(Opcodes.ASM9);
    }

    @Override
    public void visitSource(String source, String debug) {
      fileName = source;
    }

    @Override
    public MethodVisitor visitMethod(
        int access, String name, String descriptor, String signature, String[] exceptions) {
      return new MethodVisitor(Opcodes.ASM9) {
        @Override
        public void visitLineNumber(int line, Label start) {
          firstStatements.merge(name + descriptor, line, Math::min);
        }
      };
    }
  }
}
