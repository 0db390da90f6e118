package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// machine is what figures were measured on.
type machine struct {
	Description string
	SyncTime    float64
}

func describeMachine(h *harness) (machine, error) {
	memory, err := readKiB("/proc/meminfo", "MemTotal")
	if err != nil {
		return machine{}, err
	}
	processor, _ := readField("/proc/cpuinfo", "model name") // Arm has none
	software := runtime.Version()
	if _, version, err := findJDK(os.Getenv("JAVA_HOME"), systemJDKs); err == nil {
		software += fmt.Sprintf(", Java %d", version)
	}
	flushDisks()
	sync, err := syncTime(filepath.Join(h.scratch, "sync"))
	return machine{fmt.Sprintf("%d cores (%s), %s of memory, %s. Rates are medians of %d rounds of %v.",
		runtime.NumCPU(), cmp.Or(processor, runtime.GOARCH), size(memory), software, h.rounds, h.round), sync}, err
}

func (h *harness) introduce(m machine) string {
	text := fmt.Sprintf("%s One sync takes %s.", m.Description, seconds(m.SyncTime))
	if h.scale != 1 {
		text += fmt.Sprintf("\n\n**A trial at scale %g.** The titles and targets are those of the full size.", h.scale)
	}
	if h.profiles != "" {
		text += "\n\n**Towline runs under a profiler**, which adds to its CPU time and memory."
	}
	return text
}

// busyTime returns the CPU time of the whole machine, with what its host has taken from it.
func busyTime() (time.Duration, error) {
	used, stolen, err := machineTimes()
	return used + stolen, err
}

func machineTimes() (used, stolenByHost time.Duration, err error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, 0, err
	}
	var user, nice, system, idle, waiting, hard, soft, stolen int64
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &hard, &soft, &stolen)
	return time.Duration(user+nice+system+hard+soft) * clockTick, time.Duration(stolen) * clockTick, err
}

// awaitQuiet keeps the compiling, collecting and compacting that one broker does after its round out of the next
// broker's. It gives up after a while, and the log then shows what else ran.
func (h *harness) awaitQuiet(ctx context.Context) error {
	const window = 10 * clockTick
	flushDisks()
	for began := time.Now(); time.Since(began) < h.scaledTime(3*time.Second); {
		before, beforeErr := busyTime()
		err := pause(ctx, window)
		after, afterErr := busyTime()
		if err := errors.Join(beforeErr, err, afterErr); err != nil || after-before <= window/5 {
			return err
		}
	}
	return nil
}

// syncTime returns the median seconds to write and sync one page of a file that is already filled, as a journal is.
func syncTime(path string) (_ float64, err error) {
	const pages, page = 500, 4 * kib
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(path)) }()
	block := make([]byte, page)
	// Page by page: after one large write the cache holds larger units, and a sync writes all of one.
	for range pages {
		if _, err := file.Write(block); err != nil {
			return 0, err
		}
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	block[0] = 1
	var times []float64
	for index := range int64(pages) {
		began := time.Now()
		_, err := file.WriteAt(block, index*page)
		if err := errors.Join(err, syncData(file)); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began).Seconds())
	}
	return median(times), nil
}

// diskUse returns the space that a directory's files take. They may come and go meanwhile.
func diskUse(directory string) (float64, error) {
	var total int64
	err := filepath.WalkDir(directory, func(_ string, entry fs.DirEntry, err error) error {
		var file fs.FileInfo
		if err == nil {
			file, err = entry.Info()
		}
		if err == nil {
			total += allocated(file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return float64(total), err
}
