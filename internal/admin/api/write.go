package api

import (
	"encoding/json"
	"net/http"
)

// Write answers a request with a status and a body in JSON.
func Write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
