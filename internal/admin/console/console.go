// Package console serves the operator's web console. Its files are plain ES
// modules and CSS, which hold no data: the browser gets that from the REST API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed static
var files embed.FS

// securityPolicy confines the console to its own files and broker. With trusted
// types required and none allowed, the browser refuses to parse any string as markup.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's table of types is not used, since on Windows it may call scripts plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Register serves the console's page at / and its other files under /console/.
func Register(routes *http.ServeMux) {
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") })
	routes.HandleFunc("GET /console/{file...}", func(w http.ResponseWriter, r *http.Request) {
		if name := r.PathValue("file"); name == "" || name == "index.html" {
			// Relative, for a proxy that serves the broker under a prefix.
			w.Header().Set("Location", "../")
			w.WriteHeader(http.StatusFound)
		} else {
			serve(w, r, name)
		}
	})
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", securityPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	// The browser checks each time, so that an upgrade never mixes old and new modules.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
