package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

//go:embed peers
var peerFiles embed.FS

const (
	rabbitMQPackage = "rabbitmq-server=4.2.5"
	copyJars        = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	oldestJava      = 17
)

// install returns a directory in the cache that fill has filled. A new recipe gets a new directory.
func (h *harness) install(name, recipe string, fill func(home string) error) (string, error) {
	digest := sha256.Sum256([]byte(recipe))
	home := filepath.Join(h.cache, fmt.Sprintf("%s-%x", name, digest[:4]))
	complete := filepath.Join(home, "installed")
	if _, err := os.Stat(complete); err == nil {
		return home, nil
	}
	h.log("installing %s in %s", name, home)
	if err := os.RemoveAll(home); err != nil {
		return "", err
	}
	if err := fill(home); err != nil {
		return "", err
	}
	return home, os.WriteFile(complete, nil, 0o600)
}

func writeFiles(directory string, contents map[string]string) error {
	err := os.MkdirAll(directory, 0o750)
	for name, content := range contents {
		err = errors.Join(err, os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600))
	}
	return err
}

func (b *broker) prepareJava(ctx context.Context) error {
	java, err := b.harness.installJava(ctx, b.name)
	b.command = func() (*exec.Cmd, error) {
		return java(b.data(), strconv.Itoa(b.ports[0]), strconv.Itoa(b.ports[1])), nil
	}
	return err
}

// installJava compiles a launcher under peers in advance, so that a start takes only the program's own time.
func (h *harness) installJava(ctx context.Context, name string) (func(arguments ...string) *exec.Cmd, error) {
	jdk, _, err := findJDK(os.Getenv("JAVA_HOME"), systemJDKs)
	if err != nil {
		return nil, err
	}
	pom, pomErr := peerFiles.ReadFile("peers/" + name + "/pom.xml")
	launcher, launcherErr := peerFiles.ReadFile("peers/" + name + "/Launcher.java")
	if err := errors.Join(pomErr, launcherErr); err != nil {
		return nil, err
	}
	home, err := h.install(name, string(pom)+string(launcher), func(home string) error {
		if err := writeFiles(home, map[string]string{"pom.xml": string(pom), "Launcher.java": string(launcher)}); err != nil {
			return err
		}
		download := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", copyJars, "-DoutputDirectory=lib")
		compile := exec.CommandContext(ctx, filepath.Join(jdk, "bin", "javac"),
			"--release", strconv.Itoa(oldestJava), "-proc:none", "-cp", "lib/*", "Launcher.java")
		download.Dir, compile.Dir = home, home
		if err := runTool(download); err != nil {
			return err
		}
		return runTool(compile)
	})
	// The heap and the collector are those of Artemis's own start script.
	return func(arguments ...string) *exec.Cmd {
		return plainCommand(filepath.Join(jdk, "bin", "java"), append([]string{
			"-Xms512m", "-Xmx2g", "-XX:+UseG1GC", "--enable-native-access=ALL-UNNAMED",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", home + ":" + filepath.Join(home, "lib", "*"), "Launcher",
		}, arguments...)...)
	}, err
}

const systemJDKs = "/usr/lib/jvm"

// findJDK returns the chosen JDK or, if none is chosen, the newest under system.
func findJDK(chosen, system string) (home string, version int, err error) {
	candidates, place := []string{chosen}, "at JAVA_HOME ("+chosen+")"
	if chosen == "" {
		candidates, _ = filepath.Glob(filepath.Join(system, "*"))
		place = "under " + system + ", and JAVA_HOME is not set"
	}
	pattern := regexp.MustCompile(`(?m)^JAVA_VERSION="(\d+)`)
	for _, candidate := range candidates {
		release, _ := os.ReadFile(filepath.Join(candidate, "release"))
		match := pattern.FindSubmatch(release)
		if _, err := os.Stat(filepath.Join(candidate, "bin", "javac")); err != nil || match == nil {
			continue
		}
		if major, _ := strconv.Atoi(string(match[1])); major > version {
			home, version = candidate, major
		}
	}
	if version < oldestJava {
		return "", 0, fmt.Errorf("there is no JDK %d or newer %s", oldestJava, place)
	}
	return home, version, nil
}

func (b *broker) prepareRabbitMQ(ctx context.Context) error {
	home, err := b.harness.install(rabbitmq, rabbitMQPackage, func(home string) error {
		return runTool(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", home,
			"--channel", "conda-forge", rabbitMQPackage))
	})
	if err != nil {
		return err
	}
	definitions, err := peerFiles.ReadFile("peers/rabbitmq.json")
	if err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(b.directory, name) }
	err = writeFiles(b.directory, map[string]string{
		"definitions.json": string(definitions),
		"plugins":          "[].\n",
		"rabbitmq.conf": "listeners.tcp.default = " + b.endpoint(0) + "\n" +
			"distribution.listener.interface = 127.0.0.1\n" +
			"definitions.import_backend = local_filesystem\n" +
			"definitions.local.path = " + in("definitions.json") + "\n",
	})
	if err != nil {
		return err
	}
	command := func(program ...string) *exec.Cmd {
		command := plainCommand(filepath.Join(home, filepath.Join(program...)))
		command.Env = append(command.Env,
			"PATH="+filepath.Join(home, "bin")+":"+os.Getenv("PATH"),
			"HOME="+b.directory, // where Erlang writes its cookie
			"ERL_EPMD_ADDRESS=127.0.0.1",
			"ERL_EPMD_PORT="+strconv.Itoa(b.ports[1]),
			"RABBITMQ_DIST_PORT="+strconv.Itoa(b.ports[2]),
			"RABBITMQ_NODENAME=bench@localhost",
			"RABBITMQ_CONFIG_FILE="+in("rabbitmq.conf"),
			"RABBITMQ_ENABLED_PLUGINS_FILE="+in("plugins"),
			"RABBITMQ_PID_FILE="+in("pid"),
			"RABBITMQ_MNESIA_BASE="+b.data(),
			"RABBITMQ_LOG_BASE="+in("logs"))
		return command
	}
	b.command = func() (*exec.Cmd, error) { return command("lib", "rabbitmq", "sbin", "rabbitmq-server"), nil }
	// Erlang would otherwise start its port mapper as a daemon, which outlives the benchmark.
	b.helper, err = startProcess(command("bin", "epmd"), b.directory)
	return err
}

// findRabbitMQ looks past the start script to the broker itself.
func (b *broker) findRabbitMQ() error {
	text, err := os.ReadFile(filepath.Join(b.directory, "pid"))
	if err != nil {
		return err
	}
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	b.pid = pid(number)
	return err
}
