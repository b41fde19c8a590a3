<?xml version="1.0" encoding="UTF-8"?>
<!-- Every jar that plantwatch needs. Each profile is resolved into a folder of its own name. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>plantwatch</groupId>
  <artifactId>jars</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <profiles>
    <profile>
      <id>broker</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.kafka</groupId>
          <artifactId>kafka_2.13</artifactId>
          <version>4.4.0</version>
        </dependency>
        <dependency>
          <groupId>org.slf4j</groupId>
          <artifactId>slf4j-simple</artifactId>
          <version>1.7.36</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>connector</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.flink</groupId>
          <artifactId>flink-sql-connector-kafka</artifactId>
          <version>5.1.0-2.3</version>
          <exclusions>
            <!-- The jar is shaded. -->
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <dependency>
          <!-- Flink brings the other codecs of compressed topics. -->
          <groupId>com.github.luben</groupId>
          <artifactId>zstd-jni</artifactId>
          <version>1.6.0-3</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
      </plugin>
    </plugins>
  </build>
</project>
