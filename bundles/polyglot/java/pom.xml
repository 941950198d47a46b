<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.taskcoordinator</groupId>
    <artifactId>handler-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../../sdks/java/parent</relativePath>
  </parent>

  <groupId>polyglot</groupId>
  <artifactId>handlers</artifactId>

  <properties>
    <mainClass>polyglot.Report</mainClass>
  </properties>
</project>
