build: [mvn, --batch-mode, --quiet, package]
command: [java, -jar, target/handlers.jar]
sources: [../../../sdks/java/parent, ../../../sdks/java/src/main]
