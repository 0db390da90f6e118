package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func get(path, etag string) *httptest.ResponseRecorder {
	routes, answer := http.NewServeMux(), httptest.NewRecorder()
	Register(routes)
	request := httptest.NewRequest(http.MethodGet, path, nil)
	request.Header.Set("If-None-Match", etag)
	routes.ServeHTTP(answer, request)
	return answer
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := strings.Replace(name, "static", "/console", 1)
		if name == "static/index.html" {
			path = "/"
		}
		answer := get(path, "")
		header := answer.Header()
		policy := header.Get("Content-Security-Policy")
		if answer.Code != http.StatusOK || header.Get("Content-Type") == "" ||
			!strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: status %d with %v", path, answer.Code, header)
		}
		if again := get(path, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s: status %d for a cached copy", path, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOtherPathsAreNotFiles(t *testing.T) {
	for path, want := range map[string]int{
		"/console/":                  http.StatusFound,
		"/console/index.html":        http.StatusFound,
		"/console/lib":               http.StatusNotFound,
		"/console/missing.js":        http.StatusNotFound,
		"/console/%2e%2e/console.go": http.StatusNotFound,
		"/queues":                    http.StatusNotFound,
	} {
		if got := get(path, "").Code; got != want {
			t.Errorf("%s: status %d, want %d", path, got, want)
		}
	}
}
