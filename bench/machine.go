package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// describeMachine says what the figures were measured on.
func describeMachine(h *harness) (string, error) {
	memory, err := readKiB("/proc/meminfo", "MemTotal")
	if err != nil {
		return "", err
	}
	sync, err := syncTime(filepath.Join(h.scratch, "sync"))
	if err != nil {
		return "", err
	}
	processor, _ := readField("/proc/cpuinfo", "model name") // Arm has none
	loads, _ := os.ReadFile("/proc/loadavg")
	busy, _, _ := strings.Cut(string(loads), " ")
	software := runtime.Version()
	if _, version, err := findJDK(os.Getenv("JAVA_HOME"), systemJDKs); err == nil {
		software += fmt.Sprintf(", Java %d", version)
	}
	text := fmt.Sprintf("%d cores (%s), %s of memory, %s. One sync takes %s. The load average at the start is %s. "+
		"Repeated measurements are medians of %d.",
		runtime.NumCPU(), cmp.Or(processor, runtime.GOARCH), size(memory), software, seconds(sync), busy, h.rounds)
	if h.scale != 1 {
		text += fmt.Sprintf("\n\n**A trial at scale %g.** The titles and targets are those of the full size.", h.scale)
	}
	if h.profiles != "" {
		text += "\n\n**Towline runs under a profiler**, which adds to its CPU time and memory."
	}
	return text, nil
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
